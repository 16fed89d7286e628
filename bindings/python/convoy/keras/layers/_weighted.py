"""The layers that learn."""

from __future__ import annotations

from typing import Any, ClassVar

from ..._arrays import Array, Shape
from ..._checks import Fixed, real, whole
from ..._native import Json
from .. import initializers, regularizers
from .._graph import Layer, Variable
from ._plain import (
    ACTIVATIONS,
    CHANNELS_LAST,
    activation_of,
    activation_specs,
    require_last_axis,
)
from ._pooling import Size, padding_of, pair_of


def _unset(*names: str) -> Fixed:
    return dict.fromkeys(names, (None,))


BIAS: Fixed = _unset("activity_regularizer", "bias_constraint", "bias_regularizer")
WINDOW: Fixed = {**BIAS, **CHANNELS_LAST, "dilation_rate": ((1, 1), 1), "groups": (1,)}


class _Linear(Layer):
    """A kernel, perhaps a bias, and an activation."""

    def __init__(
        self,
        activation: Any,
        use_bias: bool,
        bias_initializer: Any = "zeros",
        **others: Any,
    ) -> None:
        super().__init__(**others)
        initializers._require("bias_initializer", bias_initializer, initializers.Zeros)
        self.activation = activation_of(activation)
        self.use_bias = bool(use_bias)

    @property
    def kernel(self) -> Variable:
        """The first weight, once the layer has an input."""
        return self.output.layer.weights[0]

    @property
    def bias(self) -> Variable | None:
        return self.output.layer.weights[-1] if self.use_bias else None

    def _initializer(self, given: Any) -> initializers.Initializer:
        initializer = initializers._for_kernel(given)
        if initializer.seed is not None:
            self._seed = initializer.seed
        return initializer

    def _kernel(self, name: str = "kernel") -> Json:
        initializer = initializers._for_kernel(getattr(self, f"{name}_initializer"))
        regularizer = regularizers.get(getattr(self, f"{name}_regularizer"))
        return {
            "initializer": initializer._engine_name,
            "l2": regularizer.l2 if regularizer else 0,
        }

    def _activated(self, spec: Json, shape: Shape) -> list[Json]:
        spec = {**spec, "use_bias": self.use_bias}
        activation = activation_of(self.activation)
        if isinstance(activation, Layer):
            return [spec, *activation_specs(activation, shape)]
        return [{**spec, "activation": ACTIVATIONS[activation][0]}]


class Dense(_Linear):
    """A fully connected layer. It takes vectors, so put Flatten before it."""

    _arguments = (
        "units",
        "activation",
        "use_bias",
        "kernel_initializer",
        "kernel_regularizer",
    )
    _fixed: ClassVar[Fixed] = {
        **BIAS,
        **_unset("kernel_constraint", "lora_alpha", "lora_rank", "quantization_config"),
    }

    def __init__(
        self,
        units: int,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        *,
        kernel_regularizer: Any = None,
        **others: Any,
    ) -> None:
        super().__init__(activation, use_bias, **others)
        self.units = whole("units", units)
        self.kernel_initializer = self._initializer(kernel_initializer)
        self.kernel_regularizer = regularizers.get(kernel_regularizer)

    def _specs(self, shape: Shape) -> list[Json]:
        return self._activated(
            {"kind": "Dense", "units": self.units, **self._kernel()}, shape
        )


class _Convolution(_Linear):
    _shared = ("kernel_size", "strides", "padding", "activation", "use_bias")

    def _set_window(self, kernel_size: Size, strides: Size, padding: str) -> None:
        self.kernel_size = pair_of("kernel_size", kernel_size)
        self.strides = pair_of("strides", strides)
        self.padding = padding_of(padding)

    def _window(self, kind: str) -> Json:
        window = {"kernel": self.kernel_size, "stride": self.strides}
        return {"kind": kind, **window, "padding": self.padding}


class Conv2D(_Convolution):
    """A convolution over images of height x width x channels."""

    _arguments = (
        "filters",
        *_Convolution._shared,
        "kernel_initializer",
        "kernel_regularizer",
    )
    _fixed: ClassVar[Fixed] = {**WINDOW, **_unset("kernel_constraint")}

    def __init__(
        self,
        filters: int,
        kernel_size: Size,
        strides: Size = (1, 1),
        padding: str = "valid",
        *,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        kernel_regularizer: Any = None,
        **others: Any,
    ) -> None:
        super().__init__(activation, use_bias, **others)
        self.filters = whole("filters", filters)
        self._set_window(kernel_size, strides, padding)
        self.kernel_initializer = self._initializer(kernel_initializer)
        self.kernel_regularizer = regularizers.get(kernel_regularizer)

    def _specs(self, shape: Shape) -> list[Json]:
        spec = {**self._window("Conv2D"), "filters": self.filters, **self._kernel()}
        return self._activated(spec, shape)


class DepthwiseConv2D(_Convolution):
    """Gives each channel `depth_multiplier` filters of its own."""

    _arguments: ClassVar[tuple[str, ...]] = (
        *_Convolution._shared,
        "depth_multiplier",
        "depthwise_initializer",
        "depthwise_regularizer",
    )
    _fixed: ClassVar[Fixed] = {**WINDOW, **_unset("depthwise_constraint")}

    def __init__(
        self,
        kernel_size: Size,
        strides: Size = (1, 1),
        padding: str = "valid",
        depth_multiplier: int = 1,
        *,
        activation: Any = None,
        use_bias: bool = True,
        depthwise_initializer: Any = "glorot_uniform",
        depthwise_regularizer: Any = None,
        **others: Any,
    ) -> None:
        super().__init__(activation, use_bias, **others)
        self._set_window(kernel_size, strides, padding)
        self.depth_multiplier = whole("depth_multiplier", depth_multiplier)
        self.depthwise_initializer = self._initializer(depthwise_initializer)
        self.depthwise_regularizer = regularizers.get(depthwise_regularizer)

    def _depthwise(self) -> Json:
        spec = {**self._window("DepthwiseConv2D"), **self._kernel("depthwise")}
        return {**spec, "depth_multiplier": self.depth_multiplier}

    def _specs(self, shape: Shape) -> list[Json]:
        return self._activated(self._depthwise(), shape)


class SeparableConv2D(DepthwiseConv2D):
    """A depthwise convolution, then a 1x1 one."""

    _arguments = (
        "filters",
        *DepthwiseConv2D._arguments,
        "pointwise_initializer",
        "pointwise_regularizer",
    )
    _fixed: ClassVar[Fixed] = {
        **DepthwiseConv2D._fixed,
        **_unset("pointwise_constraint"),
    }

    def __init__(
        self,
        filters: int,
        kernel_size: Size,
        strides: Size = (1, 1),
        padding: str = "valid",
        *,
        pointwise_initializer: Any = "glorot_uniform",
        pointwise_regularizer: Any = None,
        **others: Any,
    ) -> None:
        super().__init__(kernel_size, strides, padding, **others)
        self.filters = whole("filters", filters)
        self.pointwise_initializer = initializers._for_kernel(pointwise_initializer)
        self.pointwise_regularizer = regularizers.get(pointwise_regularizer)

    def _specs(self, shape: Shape) -> list[Json]:
        pointwise = {"kind": "Conv2D", "filters": self.filters, "kernel": 1}
        return [
            {**self._depthwise(), "use_bias": False},
            *self._activated({**pointwise, **self._kernel("pointwise")}, shape),
        ]

    def _first_values(self) -> list[Array]:
        values, seed = super()._first_values(), self.pointwise_initializer.seed
        return values if seed is None else [values[0], *self._values_from(seed)[1:]]

    def _named(self, weights: list[tuple[str, Shape]]) -> list[tuple[str, Shape]]:
        names = "depthwise_kernel", "pointwise_kernel", "bias"
        return [(name, shape) for name, (_, shape) in zip(names, weights)]


class BatchNormalization(Layer):
    """Normalises the last axis.

    With `momentum=None`, which Keras lacks, `fit` measures the statistics on each epoch's
    final weights. Keras's moving averages lag behind them for hundreds of steps.
    """

    _arguments = ("axis", "momentum", "epsilon")
    _fixed: ClassVar[Fixed] = {
        **_unset("beta_constraint", "beta_regularizer", "renorm_clipping"),
        **_unset("gamma_constraint", "gamma_regularizer"),
        "center": (True,),
        "scale": (True,),
        "renorm": (False,),
        "renorm_momentum": (0.99,),
        "synchronized": (False,),
    }

    def __init__(
        self,
        axis: int = -1,
        momentum: float | None = 0.99,
        epsilon: float = 1e-3,
        **others: Any,
    ) -> None:
        zeros, ones = initializers.Zeros, initializers.Ones
        starts = {
            "beta": zeros,
            "gamma": ones,
            "moving_mean": zeros,
            "moving_variance": ones,
        }
        for weight, start in starts.items():
            name = f"{weight}_initializer"
            initializers._require(name, others.pop(name, start), start)
        super().__init__(**others)
        self.axis = axis
        self.momentum = None if momentum is None else real("momentum", momentum)
        self.epsilon = real("epsilon", epsilon)

    def _specs(self, shape: Shape) -> list[Json]:
        require_last_axis(self, self.axis, shape)
        momentum = {} if self.momentum is None else {"momentum": self.momentum}
        return [{"kind": "BatchNorm", "epsilon": self.epsilon, **momentum}]
