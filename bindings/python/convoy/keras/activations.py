"""Names to give a layer as its `activation`. They cannot be called."""

from .._checks import missing_names

hard_sigmoid = "hard_sigmoid"
hard_silu = hard_swish = "hard_swish"
leaky_relu = "leaky_relu"
linear = "linear"
relu = "relu"
relu6 = "relu6"
sigmoid = "sigmoid"
silu = swish = "silu"
softmax = "softmax"
tanh = "tanh"

__getattr__ = missing_names(__name__)
