"""A model as the library runs it, kept in step with the layers' weights."""

from __future__ import annotations

from typing import Any

from .._devices import announce, device_options
from .._native import Json, NativeModel, encode_json
from . import _state
from ._compiled import Compiled
from ._graph import SQUARED_ERROR, Builder, Layer

# After a softmax or a sigmoid, these leave its values as probabilities.
_KEEP_PROBABILITIES = (
    "AveragePool2D",
    "Dropout",
    "Flatten",
    "GlobalAveragePool2D",
    "MaxPool2D",
    "Reshape",
    "ZeroPadding2D",
)
_LOSS_AFTER: dict[str | None, Json] = {
    "softmax": {"kind": "SparseCategoricalCrossentropy"},
    "sigmoid": {"kind": "BinaryCrossentropy"},
    None: SQUARED_ERROR,
}


class Plan:
    """All that an engine is built from. Another plan needs another engine."""

    def __init__(
        self,
        builder: Builder,
        input_shape: Any,
        compiled: Compiled | None,
        keeps_targets: bool,
    ) -> None:
        self.architecture = {"input_shape": input_shape, "layers": builder.specs}
        self.names_of = builder.names_of
        self.norms_in_inference = [
            layer for layer in builder.norms_in_inference if layer.trainable
        ]
        self.frozen = [
            name
            for layer, names in self.names_of.items()
            if not layer.trainable
            for name in names
        ]
        self.optimizer = compiled.optimizer if compiled else None
        self.settings = self.optimizer._settings() if self.optimizer else None
        self.final_activation = _final_activation(builder.specs)
        own_loss = _LOSS_AFTER[self.final_activation]
        self.loss = compiled.loss._settings() if compiled else own_loss
        self.model_options = {"augmentation_keeps_targets": keeps_targets}
        parts = {
            "layers": self.architecture,
            "frozen": self.frozen,
            "optimizer": self.settings,
            **self.model_options,
        }
        self.key = encode_json(parts), list(self.names_of), self.optimizer


def _final_activation(specs: list[Json]) -> str | None:
    for spec in reversed(specs):
        if spec["kind"] not in _KEEP_PROBABILITIES:
            name: str = spec.get("activation", spec["kind"].lower())
            return name if name in ("softmax", "sigmoid") else None
    return None


class Engine:
    def __init__(self, plan: Plan, saved: Any = None) -> None:
        """`saved` is a file or bytes that hold this plan, its weights and its optimizer."""
        options = {**device_options(), "input_scale": 1, "loss": plan.loss}
        if saved is None:
            self.native = NativeModel.create(
                plan.architecture,
                **options,
                seed=_state.next_seed(),
                optimizer=plan.settings,
                more={**plan.model_options, "frozen": plan.frozen},
            )
        else:
            more = {**plan.model_options, "preprocessing": {}}
            self.native = NativeModel.open(saved, **options, more=more)
        announce(self.native)
        self.plan = plan
        self._loss = plan.loss
        self._rate: float | None = None
        owners = {
            name: layer for layer, names in plan.names_of.items() for name in names
        }
        self._weights: dict[Layer, list[str]] = {layer: [] for layer in plan.names_of}
        for weight in self.native.facts["weights"]:
            self._weights[owners[weight["name"].rpartition(".")[0]]].append(
                weight["name"]
            )
        # Each layer's `_version` at the last time that it and the library had the same weights.
        self._versions: list[int] | None = None

    def use_loss(self, loss: Json) -> None:
        if loss != self._loss:
            self.native.set_loss(loss)
            self._loss = loss

    def weight_versions(self) -> list[int]:
        return [layer._version for layer in self._weights]

    def send_changes(self) -> None:
        """Gives the library any weights or learning rate that were set since it last ran."""
        versions = self.weight_versions()
        if versions != self._versions:
            self.native.set_weights(
                {
                    name: values
                    for layer, names in self._weights.items()
                    for name, values in zip(names, layer._read())
                }
            )
            self._versions = versions
        optimizer = self.plan.optimizer
        if optimizer is not None and optimizer._rate != self._rate:
            self.native.set_learning_rate(optimizer._rate)
            self._rate = optimizer._rate

    def note_training(self) -> None:
        """Marks each trained layer's weights as out of date, to be fetched when read.

        A layer whose weights were set during training, as by a callback, keeps those.
        """
        frozen = set(self.plan.frozen)
        for index, layer in enumerate(self._weights):
            trained = self.plan.names_of[layer][0] not in frozen
            if trained and self._versions and self._versions[index] == layer._version:
                layer._holder = self
                self._versions[index] = layer._version = layer._version + 1

    def fetch_weights(self) -> None:
        values = self.native.weights()
        for layer, names in self._weights.items():
            if layer._holder is self:
                layer._values, layer._holder = [values[name] for name in names], None
