"""The losses, to give to `compile`. They cannot be called."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from .._checks import (
    Fixed,
    Name,
    choose,
    missing_attribute,
    missing_names,
    real,
    refuse_others,
)
from .._native import Json

_FIXED: Fixed = {
    "axis": (-1,),
    "dtype": (None, "float32"),
    "ignore_class": (None,),
    "reduction": ("sum_over_batch_size", "auto"),
}


class Loss:
    """The base of the losses."""

    _name: ClassVar[str]
    _kind: ClassVar[str]
    _activation: ClassVar[str | None] = None  # The one that gives its probabilities.
    _accuracy: ClassVar[str | None] = (
        None  # The metric that the engine measures with it.
    )

    def __init__(self, *, name: str | None = None, **others: Any) -> None:
        refuse_others(type(self).__name__, others, _FIXED)
        self.name = name or self._name

    if not TYPE_CHECKING:  # So that a type checker still finds a misspelt name.
        __getattr__ = missing_attribute

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return Name(type(self).__name__)()

    def get_config(self) -> Json:
        return {"name": self.name}

    def _settings(self) -> Json:
        return {"kind": self._kind}


class _Crossentropy(Loss):
    def __init__(
        self, from_logits: bool = False, *, label_smoothing: float = 0.0, **others: Any
    ) -> None:
        super().__init__(**others)
        self.from_logits = bool(from_logits)
        self.label_smoothing = real("label_smoothing", label_smoothing)

    def get_config(self) -> Json:
        own = {"from_logits": self.from_logits, "label_smoothing": self.label_smoothing}
        return {"name": self.name, **own}

    def _settings(self) -> Json:
        return {"kind": self._kind, "label_smoothing": self.label_smoothing}


class SparseCategoricalCrossentropy(_Crossentropy):
    """For class numbers."""

    _name, _kind = "sparse_categorical_crossentropy", "SparseCategoricalCrossentropy"
    _activation, _accuracy = "softmax", "sparse_categorical_accuracy"


class CategoricalCrossentropy(_Crossentropy):
    """For one-hot rows, or other probabilities that add up to 1."""

    _name, _kind = "categorical_crossentropy", "CategoricalCrossentropy"
    _activation, _accuracy = "softmax", "categorical_accuracy"


class BinaryCrossentropy(_Crossentropy):
    """For a target from 0 to 1 at each output."""

    _name, _kind = "binary_crossentropy", "BinaryCrossentropy"
    _activation, _accuracy = "sigmoid", "binary_accuracy"


class MeanSquaredError(Loss):
    """For a target of any value at each output."""

    _name, _kind = "mean_squared_error", "MeanSquaredError"


binary_crossentropy = Name(BinaryCrossentropy._name)
categorical_crossentropy = Name(CategoricalCrossentropy._name)
sparse_categorical_crossentropy = Name(SparseCategoricalCrossentropy._name)
mean_squared_error = mse = MSE = Name(MeanSquaredError._name)

_KINDS = (
    SparseCategoricalCrossentropy,
    CategoricalCrossentropy,
    BinaryCrossentropy,
    MeanSquaredError,
)
_NAMES = {name: kind for kind in _KINDS for name in (kind._name, kind._kind)}
_NAMES.update(mse=MeanSquaredError, MSE=MeanSquaredError)


def get(identifier: Any) -> Loss:
    """From a name, a loss, or the configuration of one."""
    if type(identifier) in _KINDS:
        made: Loss = identifier
    elif isinstance(identifier, dict) and "class_name" in identifier:
        made = choose("loss", identifier["class_name"], _NAMES)(**identifier["config"])
    else:
        made = choose("loss", identifier, _NAMES)()
    return made


__getattr__ = missing_names(__name__)
