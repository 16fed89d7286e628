"""Scaling and augmentation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ..._arrays import Array, Shape, as_array
from ..._checks import Fixed, choose, real
from ..._native import Json
from ...errors import InvalidArgument, Unsupported
from .._graph import Layer
from ._plain import CHANNELS_LAST, require_last_axis

RANDOM: Fixed = {**CHANNELS_LAST, "seed": (None,)}
LEAST_DEVIATION = 1e-7  # Keras's epsilon.


def _per_channel(name: str, given: Any) -> Any:
    """A float, or a list of them."""
    values = np.asarray(given)
    if values.ndim and values.size != values.shape[-1]:
        raise Unsupported(
            f"{name} has the shape {values.shape}; give one for each channel"
        )
    numbers = [real(name, value) for value in values.ravel().tolist()]
    return numbers if values.ndim else numbers[0]


class Rescaling(Layer):
    """x * scale + offset. Each is a number, or has one for each channel."""

    _arguments = ("scale", "offset")

    def __init__(
        self,
        scale: float | Sequence[float],
        offset: float | Sequence[float] = 0.0,
        **others: Any,
    ) -> None:
        super().__init__(**others)
        self.scale = _per_channel("scale", scale)
        self.offset = _per_channel("offset", offset)

    def _specs(self, shape: Shape) -> list[Json]:
        return [{"kind": "Rescaling", "scale": self.scale, "offset": self.offset}]


class Normalization(Layer):
    """(x - mean) / sqrt(variance), along the last axis. Give the two, or call `adapt`."""

    _arguments = ("axis", "mean", "variance")
    _fixed: ClassVar[Fixed] = {"invert": (False,)}
    _weights_in_engine = False

    def __init__(
        self, axis: int = -1, mean: Any = None, variance: Any = None, **others: Any
    ) -> None:
        super().__init__(**others)
        if (mean is None) != (variance is None):
            raise InvalidArgument(
                f"{self._title} needs a mean and a variance, or neither"
            )
        self.axis = axis
        self.mean = None if mean is None else _per_channel("mean", mean)
        self.variance = None if variance is None else _per_channel("variance", variance)
        if self.variance is not None and np.min(self.variance) < 0:
            raise InvalidArgument(
                f"{self._title}: variance is {variance}; give 0 or more"
            )

    def adapt(self, data: Any) -> None:
        """Measures the mean and the variance on an array of samples."""
        array = as_array(data, "data")
        if self.mean is not None or array.ndim < 2:
            raise InvalidArgument(
                f"{self._title}: adapt needs rows of samples, and a layer with no mean"
            )
        self._build([array.shape[1:]])
        axes = tuple(range(array.ndim - 1))
        self.set_weights([array.mean(axes, np.float64), array.var(axes, np.float64), 0])

    def _take_weight_shapes(self, shapes: dict[str, Shape]) -> None:
        """Its weights are not the engine's, so `_build` has their shapes."""

    def _build(self, shapes: list[Shape]) -> Shape:
        if self.mean is None:
            channels = shapes[0][-1:]
            if self._weight_shapes.get("mean", channels) != channels:
                raise InvalidArgument(f"{self._title} was made for another last axis")
            self._weight_shapes = {"mean": channels, "variance": channels, "count": ()}
        return super()._build(shapes)

    def _first_values(self) -> list[Array]:
        channels = self._weight_shapes["mean"]
        return [np.zeros(channels, "f"), np.ones(channels, "f"), np.zeros((), "f")]

    def _specs(self, shape: Shape) -> list[Json]:
        require_last_axis(self, self.axis, shape)
        given: list[Any] = [self.mean, self.variance]
        mean, variance = self._read()[:2] if self.mean is None else given
        scale = 1 / np.maximum(np.sqrt(variance), LEAST_DEVIATION)
        # Two steps, so that a large mean cancels before it is scaled.
        return [
            {"kind": "Rescaling", "offset": np.negative(mean).tolist()},
            {"kind": "Rescaling", "scale": scale.tolist()},
        ]


class RandomFlip(Layer):
    """Mirrors half of the images in training. It goes before all layers but Rescaling."""

    _arguments = ("mode",)
    _fixed = RANDOM
    _is_random = True

    def __init__(self, mode: str = "horizontal_and_vertical", **others: Any) -> None:
        super().__init__(**others)
        modes = "horizontal", "vertical", "horizontal_and_vertical"
        choose("mode", mode, dict.fromkeys(modes))
        self.mode = mode

    def _specs(self, shape: Shape) -> list[Json]:
        ways = {way: way in self.mode for way in ("horizontal", "vertical")}
        return [{"kind": "RandomFlip", **ways}]


class RandomTranslation(Layer):
    """Moves images by whole pixels in training, so it needs interpolation="nearest"."""

    _arguments = ("height_factor", "width_factor", "fill_mode", "interpolation")
    _fixed: ClassVar[Fixed] = {**RANDOM, "fill_value": (0,)}
    _is_random = True
    _fills: ClassVar[dict[str, str]] = {"reflect": "reflect", "constant": "zeros"}

    def __init__(
        self,
        height_factor: float,
        width_factor: float,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        **others: Any,
    ) -> None:
        super().__init__(**others)
        choose("interpolation", interpolation, {"nearest": None})
        choose("fill_mode", fill_mode, self._fills)
        self.height_factor = real("height_factor", height_factor)
        self.width_factor = real("width_factor", width_factor)
        self.fill_mode, self.interpolation = fill_mode, interpolation

    def _specs(self, shape: Shape) -> list[Json]:
        height, width = (*shape, 1)[:2]
        pixels = round(self.height_factor * height), round(self.width_factor * width)
        return [
            {
                "kind": "RandomShift",
                "pixels": pixels,
                "fill": self._fills[self.fill_mode],
            }
        ]
