"""The accuracies, to give to `compile`. "accuracy" picks the one that suits the loss."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from .._checks import Fixed, Name, missing_attribute, missing_names, refuse_others
from .._native import Json

_FIXED: Fixed = {"dtype": (None, "float32")}


class Metric:
    """The base of the metrics. `name` is its key in logs and histories."""

    _name: ClassVar[str]

    def __init__(self, name: str | None = None, **others: Any) -> None:
        refuse_others(type(self).__name__, others, _FIXED)
        self.name = name or self._name

    if not TYPE_CHECKING:  # So that a type checker still finds a misspelt name.
        __getattr__ = missing_attribute

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return Name(type(self).__name__)()

    def get_config(self) -> Json:
        return {"name": self.name}


class SparseCategoricalAccuracy(Metric):
    """For class numbers."""

    _name = "sparse_categorical_accuracy"


class CategoricalAccuracy(Metric):
    """For one-hot rows."""

    _name = "categorical_accuracy"


class BinaryAccuracy(Metric):
    """The share of outputs that lie on their target's side of a probability of 0.5."""

    _name = "binary_accuracy"

    def __init__(
        self, name: str | None = None, *, threshold: float = 0.5, **others: Any
    ) -> None:
        """With logits, a `threshold` of 0 says the same."""
        super().__init__(name, **others)
        refuse_others(
            "BinaryAccuracy", {"threshold": threshold}, {"threshold": (0.5, 0)}
        )
        self.threshold = threshold

    def get_config(self) -> Json:
        return {"name": self.name, "threshold": self.threshold}


binary_accuracy = Name(BinaryAccuracy._name)
categorical_accuracy = Name(CategoricalAccuracy._name)
sparse_categorical_accuracy = Name(SparseCategoricalAccuracy._name)

__getattr__ = missing_names(__name__)
