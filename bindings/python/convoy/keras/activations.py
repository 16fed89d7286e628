"""Names to give a layer as its `activation`. They cannot be called."""

from .._checks import Name, missing_names

hard_sigmoid = Name("hard_sigmoid")
hard_silu = hard_swish = Name("hard_swish")
leaky_relu = Name("leaky_relu")
linear = Name("linear")
relu = Name("relu")
relu6 = Name("relu6")
sigmoid = Name("sigmoid")
silu = swish = Name("silu")
softmax = Name("softmax")
tanh = Name("tanh")

__getattr__ = missing_names(__name__)
