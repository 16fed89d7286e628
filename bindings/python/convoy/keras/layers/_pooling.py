"""Pooling and padding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Union

from ..._arrays import Shape
from ..._checks import choose, whole
from ..._native import Json
from ...errors import InvalidArgument
from .._graph import Layer
from ._plain import CHANNELS_LAST

Size = Union[int, Sequence[int]]


def pair_of(name: str, given: Any, least: int = 1) -> tuple[int, int]:
    sizes = list(given) if hasattr(given, "__iter__") else [given, given]
    if len(sizes) != 2:
        raise InvalidArgument(f"{name} is {given!r}; give one size, or two")
    return whole(name, sizes[0], least), whole(name, sizes[1], least)


def padding_of(given: Any) -> str:
    word = given.lower() if isinstance(given, str) else given
    return str(choose("padding", word, {"valid": "valid", "same": "same"}))


class _Pooling(Layer):
    _kind: ClassVar[str]
    _arguments = ("pool_size", "strides", "padding")
    _fixed = CHANNELS_LAST

    def __init__(
        self,
        pool_size: Size = (2, 2),
        strides: Size | None = None,
        padding: str = "valid",
        **others: Any,
    ) -> None:
        super().__init__(**others)
        self.pool_size = pair_of("pool_size", pool_size)
        self.strides = (
            self.pool_size if strides is None else pair_of("strides", strides)
        )
        self.padding = padding_of(padding)

    def _specs(self, shape: Shape) -> list[Json]:
        window = {"size": self.pool_size, "stride": self.strides}
        return [{"kind": self._kind, **window, "padding": self.padding}]


class MaxPooling2D(_Pooling):
    """The largest value in each window."""

    _kind = "MaxPool2D"


class AveragePooling2D(_Pooling):
    """The mean of each window."""

    _kind = "AveragePool2D"


class _GlobalPooling(Layer):
    _arguments = ("keepdims",)
    _fixed = CHANNELS_LAST

    def __init__(self, *, keepdims: bool = False, **others: Any) -> None:
        super().__init__(**others)
        self.keepdims = bool(keepdims)


class GlobalAveragePooling2D(_GlobalPooling):
    """Each channel's mean."""

    def _specs(self, shape: Shape) -> list[Json]:
        specs: list[Json] = [{"kind": "GlobalAveragePool2D"}]
        return specs + [{"kind": "Reshape", "shape": [1, 1, -1]}] * self.keepdims


class GlobalMaxPooling2D(_GlobalPooling):
    """Each channel's largest value."""

    def _specs(self, shape: Shape) -> list[Json]:
        specs: list[Json] = [{"kind": "MaxPool2D", "size": (*shape, 1)[:2]}]
        return specs if self.keepdims else [*specs, {"kind": "Flatten"}]


class ZeroPadding2D(Layer):
    """Surrounds an image with zeros: 1, (rows, columns) or ((top, bottom), (left, right))."""

    _arguments = ("padding",)
    _fixed = CHANNELS_LAST

    def __init__(self, padding: Size | Sequence[Size] = (1, 1), **others: Any) -> None:
        super().__init__(**others)
        axes = list(padding) if isinstance(padding, Iterable) else [padding, padding]
        self.padding = tuple(pair_of("padding", axis, 0) for axis in axes)

    def _specs(self, shape: Shape) -> list[Json]:
        return [{"kind": "ZeroPadding2D", "padding": self.padding}]
