"""A model that is a plain chain of layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._arrays import Shape
from .._checks import refuse_others
from ..errors import InvalidArgument
from ._graph import KerasTensor, Layer, sample_shape_of
from ._model import Model
from .layers import Input, InputLayer


class Sequential(Model):
    """Layers one after another, from a list or by `add`."""

    def __init__(self, layers: Sequence[Any] | None = None, **others: Any) -> None:
        super().__init__(layers, None, **others)

    def _connect(self, inputs: Any, outputs: Any) -> None:
        """Here `inputs` is the layers."""
        self._layers: list[Layer] = []
        for layer in inputs or ():
            self.add(layer)

    @property
    def layers(self) -> list[Layer]:
        return list(self._layers)

    def add(self, layer: Layer | KerasTensor, **others: Any) -> None:
        """Appends a layer, or a model. The first may instead be an `Input`."""
        refuse_others("add", others, {"rebuild": (True,)})
        is_input = isinstance(layer, KerasTensor) and not layer.inputs
        added = layer.layer if isinstance(layer, KerasTensor) and is_input else layer
        if isinstance(added, type):
            raise InvalidArgument(
                f"add got a class; make a layer, as {added.__name__}(...)"
            )
        if not isinstance(added, Layer):
            raise InvalidArgument(
                f"{added!r} is no layer of convoy.keras; convert a Keras model with "
                "convoy.from_keras"
            )
        if isinstance(added, InputLayer):
            if self._path or self._layers:
                raise InvalidArgument("an Input can only come first in a Sequential")
            self._path = [added.output]
            return
        self._require_distinct_names([*self._layers, added])
        if not self._layers:
            is_built_model = isinstance(added, Model) and added.built
            shape = added.input.sample_shape if is_built_model else added._given_shape
            if shape is not None:
                self._start_from(shape)
        if self._path:
            self._path.append(added(self._path[-1]))
        self._layers.append(added)

    def pop(self, **others: Any) -> Layer:
        """Removes the last layer."""
        refuse_others("pop", others, {"rebuild": (True,)})
        if self._path and self._layers:
            self._path.pop()
        return self._layers.pop()

    def build(self, input_shape: Sequence[int | None] | None = None) -> None:
        """Gives it an input, whose shape has the batch's axis first."""
        input_shape = self.input_shape if input_shape is None else input_shape
        self._build([sample_shape_of("input_shape", input_shape[1:])])

    def _start_from(self, shape: Shape) -> None:
        if not self._path:
            path = [Input(shape)]
            for layer in self._layers:
                path.append(layer(path[-1]))
            self._path = path
