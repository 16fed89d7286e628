"""Inputs, activations, shapes, dropout and merging."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ..._arrays import Shape
from ..._checks import Fixed, choose, real
from ..._native import Json
from ...errors import InvalidArgument, Unsupported
from .._graph import Builder, KerasTensor, Layer, sample_shape_of

CHANNELS_LAST: Fixed = {"data_format": ("channels_last", None)}
# From Keras's name to the engine's name, and to its layer.
ACTIVATIONS: dict[str, tuple[str, Json | None]] = {
    "linear": ("linear", None),
    "relu": ("relu", {"kind": "ReLU"}),
    "relu6": ("relu6", {"kind": "ReLU6"}),
    "leaky_relu": ("leaky_relu", {"kind": "LeakyReLU", "negative_slope": 0.2}),
    "sigmoid": ("sigmoid", {"kind": "Sigmoid"}),
    "hard_sigmoid": ("hard_sigmoid", {"kind": "HardSigmoid"}),
    "softmax": ("softmax", {"kind": "Softmax"}),
    "tanh": ("tanh", {"kind": "Tanh"}),
    "silu": ("silu", {"kind": "SiLU"}),
    "swish": ("silu", {"kind": "SiLU"}),
    "hard_swish": ("hard_swish", {"kind": "HardSwish"}),
    "hard_silu": ("hard_swish", {"kind": "HardSwish"}),
}


def activation_of(given: Any) -> str | Layer:
    """A name, or one of the activation layers."""
    if isinstance(given, dict) and given.get("class_name") in Layer.classes:
        options = {k: v for k, v in given["config"].items() if k != "dtype"}
        given = Layer.classes[given["class_name"]](**options)
    if isinstance(given, (Activation, LeakyReLU, ReLU, Softmax)):
        return given
    if isinstance(given, dict) and given.get("class_name") == "function":
        raise Unsupported(
            f"the activation is the Python function {given['config']}; give its name as a string"
        )
    name = "linear" if given is None else given
    choose("activation", name, ACTIVATIONS)
    return str(name)


def activation_specs(given: Any, shape: Shape) -> list[Json]:
    activation = activation_of(given)
    if isinstance(activation, Layer):
        return activation._specs(shape)
    spec = ACTIVATIONS[activation][1]
    return [spec] if spec else []


def require_last_axis(layer: Layer, axis: Any, shape: Shape) -> None:
    axes = list(axis) if isinstance(axis, (list, tuple)) else [axis]
    if axes not in ([-1], [len(shape)]):
        raise Unsupported(
            f"{layer._title}: axis={axis} is not supported, only the last"
        )


class InputLayer(Layer):
    """A model's input. `shape` is one sample's."""

    _fixed: ClassVar[Fixed] = {
        "batch_size": (None,),
        "optional": (False,),
        "ragged": (False, None),
        "sparse": (False, None),
    }

    def __init__(
        self,
        shape: Sequence[int] | None = None,
        *,
        batch_shape: Sequence[int | None] | None = None,
        input_shape: Sequence[int] | None = None,
        **others: Any,
    ) -> None:
        super().__init__(**others)
        if batch_shape is not None and batch_shape[0] is not None:
            raise Unsupported(f"batch_shape is {batch_shape}; begin it with None")
        given = [shape, input_shape, batch_shape and batch_shape[1:], self._given_shape]
        shapes = [each for each in given if each is not None]
        if len(shapes) != 1:
            raise InvalidArgument("Input needs one shape, such as shape=(28, 28, 1)")
        self._calls.append(KerasTensor(sample_shape_of("shape", shapes[0]), self))

    def get_config(self) -> Json:
        return {"name": self.name, "batch_shape": self.output.shape}


def Input(shape: Sequence[int] | None = None, **others: Any) -> KerasTensor:
    """The tensor that a model starts from. `shape` is one sample's."""
    return InputLayer(shape, **others).output


class Activation(Layer):
    """Applies an activation, such as "relu"."""

    _arguments = ("activation",)

    def __init__(self, activation: Any, **others: Any) -> None:
        super().__init__(**others)
        self.activation = activation_of(activation)

    def _specs(self, shape: Shape) -> list[Json]:
        return activation_specs(self.activation, shape)


class ReLU(Layer):
    """ReLU, with a `max_value` of 6 or a `negative_slope` if asked."""

    _arguments = ("max_value", "negative_slope")
    _fixed: ClassVar[Fixed] = {"threshold": (0,)}

    def __init__(
        self, max_value: float | None = None, negative_slope: float = 0.0, **others: Any
    ) -> None:
        super().__init__(**others)
        self.max_value = max_value
        self.negative_slope = real("negative_slope", negative_slope)
        self._specs(())

    def _specs(self, shape: Shape) -> list[Json]:
        if self.max_value is None:
            leaky = {"kind": "LeakyReLU", "negative_slope": self.negative_slope}
            return [leaky if self.negative_slope else {"kind": "ReLU"}]
        if self.max_value != 6 or self.negative_slope:
            raise Unsupported(
                f"{self._title}: max_value={self.max_value} is not supported, only None, "
                "or 6 with no negative_slope"
            )
        return [{"kind": "ReLU6"}]


class LeakyReLU(Layer):
    """Multiplies negative values by `negative_slope`, which Keras 2 calls `alpha`."""

    _arguments = ("negative_slope",)

    def __init__(
        self,
        negative_slope: float | None = None,
        *,
        alpha: float | None = None,
        **others: Any,
    ) -> None:
        super().__init__(**others)
        given = [each for each in (negative_slope, alpha) if each is not None] or [0.3]
        if len(given) > 1:
            raise InvalidArgument("LeakyReLU has negative_slope and alpha; keep one")
        self.negative_slope = real("negative_slope", given[0])

    def _specs(self, shape: Shape) -> list[Json]:
        return [{"kind": "LeakyReLU", "negative_slope": self.negative_slope}]


class Softmax(Layer):
    """Over the last axis."""

    _arguments = ("axis",)

    def __init__(self, axis: int = -1, **others: Any) -> None:
        super().__init__(**others)
        self.axis = axis

    def _specs(self, shape: Shape) -> list[Json]:
        require_last_axis(self, self.axis, shape)
        return [{"kind": "Softmax"}]


class Flatten(Layer):
    """Makes each sample a vector."""

    _fixed = CHANNELS_LAST

    def _specs(self, shape: Shape) -> list[Json]:
        return [{"kind": "Flatten"}]


class Reshape(Layer):
    """Gives each sample another shape, in which one size may be -1."""

    _arguments = ("target_shape",)

    def __init__(self, target_shape: Sequence[int], **others: Any) -> None:
        super().__init__(**others)
        self.target_shape = tuple(target_shape)

    def _specs(self, shape: Shape) -> list[Json]:
        return [{"kind": "Reshape", "shape": self.target_shape}]


class Dropout(Layer):
    """Drops values in training. A `noise_shape` of (None, 1, 1, 1) drops whole samples."""

    _arguments = ("rate", "noise_shape")
    _fixed: ClassVar[Fixed] = {"seed": (None,)}
    _is_random = True

    def __init__(
        self,
        rate: float,
        noise_shape: Sequence[int | None] | None = None,
        **others: Any,
    ) -> None:
        super().__init__(**others)
        self.rate = real("rate", rate)
        self.noise_shape = None if noise_shape is None else tuple(noise_shape)

    def _specs(self, shape: Shape) -> list[Json]:
        per_sample = (None, *[1] * len(shape))
        if self.noise_shape not in (None, per_sample):
            raise Unsupported(
                f"{self._title}: noise_shape={self.noise_shape} is not supported, only "
                f"None or {per_sample}"
            )
        whole_samples = self.noise_shape is not None
        return [{"kind": "Dropout", "rate": self.rate, "whole_samples": whole_samples}]


class _Merge(Layer):
    _kind: ClassVar[str]

    def _build(self, shapes: list[Shape]) -> Shape:
        if len(shapes) < 2:
            raise InvalidArgument(f"{self._title} takes a list of two tensors or more")
        result = max(shapes, key=lambda shape: (len(shape), shape))
        scales = self._kind == "Multiply" and len(result) == 3
        allowed = [result, result[2:], (1, 1, *result[2:])] if scales else [result]
        if any(shape not in allowed for shape in shapes):
            raise InvalidArgument(
                f"{self._title} gets the shapes {shapes}; give them one shape"
                + (", or an image and a factor for each channel" if scales else "")
            )
        return result

    def _lower(self, builder: Builder, call: KerasTensor, inputs: list[str]) -> str:
        # An image comes before its factors, since two factors may differ in shape.
        pairs = zip(inputs, call.inputs)
        ordered = sorted(pairs, key=lambda pair: pair[1].shape != call.shape)
        return builder.join(self, self._kind, [name for name, _ in ordered])


class Add(_Merge):
    """The sum of tensors of one shape."""

    _kind = "Add"


class Multiply(_Merge):
    """The product of tensors of one shape, or of an image and a factor for each channel."""

    _kind = "Multiply"


def add(inputs: Sequence[KerasTensor], **others: Any) -> KerasTensor:
    """The same as `Add()(inputs)`."""
    result: KerasTensor = Add(**others)(inputs)
    return result


def multiply(inputs: Sequence[KerasTensor], **others: Any) -> KerasTensor:
    """The same as `Multiply()(inputs)`."""
    result: KerasTensor = Multiply(**others)(inputs)
    return result
