"""What `compile` settles, and how it suits a model's last layer."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from typing import Any

from .._arrays import Array, Shape, as_labels, as_targets
from .._checks import choose, real, whole
from .._native import Json
from ..errors import InvalidArgument, Unsupported
from . import losses, metrics, optimizers
from ._graph import serialise

_KINDS = (
    metrics.SparseCategoricalAccuracy,
    metrics.CategoricalAccuracy,
    metrics.BinaryAccuracy,
)
_METRICS: Json = {name: kind for kind in _KINDS for name in (kind._name, kind.__name__)}
_ANY_ACCURACY = "accuracy", "acc"


def _metric_of(given: Any) -> metrics.Metric | str:
    if isinstance(given, _KINDS) or given in _ANY_ACCURACY:
        made: metrics.Metric | str = given
    elif isinstance(given, dict) and "class_name" in given:
        made = choose("metric", given["class_name"], _METRICS)(**given["config"])
    else:
        made = choose("metric", given, {"accuracy": None, **_METRICS})(given)
    return made


class Compiled:
    def __init__(self, optimizer: Any, loss: Any, metric_list: Any) -> None:
        if loss is None:
            raise InvalidArgument(
                "compile needs a loss, such as 'categorical_crossentropy'"
            )
        if not isinstance(metric_list, (list, tuple, type(None))):
            raise InvalidArgument(f"metrics is {metric_list!r}; give a list")
        self.optimizer = optimizers.get(optimizer)
        self.loss = losses.get(loss)
        self.metrics = [_metric_of(each) for each in metric_list or ()]
        self.names = [
            each if isinstance(each, str) else each.name for each in self.metrics
        ]
        for name, metric in zip(self.names, self.metrics):
            own = self.loss._accuracy
            if own is None or not (isinstance(metric, str) or metric._name == own):
                raise Unsupported(
                    f"the metric '{name}' does not suit the loss {self.loss._name}; "
                    + ("use 'accuracy'" if own else "remove it")
                )

    def get_config(self) -> Json:
        return {
            "optimizer": serialise(self.optimizer),
            "loss": serialise(self.loss),
            "metrics": [
                m if isinstance(m, str) else serialise(m) for m in self.metrics
            ],
        }

    def check(self, shape: Shape, activation: str | None) -> None:
        """`shape` is the output's, and `activation` any softmax or sigmoid that ends it."""
        loss, wanted = self.loss, self.loss._activation
        if wanted == "softmax" and (len(shape) != 1 or shape == (1,)):
            raise Unsupported(
                f"{loss._name} needs a score for each class, but the model gives "
                f"{(None, *shape)}; end with Dense(classes), or use binary_crossentropy"
            )
        any_accuracy = any(isinstance(metric, str) for metric in self.metrics)
        if wanted == "sigmoid" and shape[-1] > 1 and any_accuracy:
            raise Unsupported(
                "with binary_crossentropy and several outputs, Keras's 'accuracy' is the "
                "categorical one, which is not supported; use 'binary_accuracy'"
            )
        if not isinstance(loss, losses._Crossentropy):
            return
        if activation not in (None, wanted):
            other = "binary" if activation == "sigmoid" else "categorical"
            raise InvalidArgument(
                f"the model ends in a {activation}, which does not suit {loss._name}; end "
                f"it in a {wanted}, or use {other}_crossentropy"
            )
        if not (loss.from_logits or activation):
            raise InvalidArgument(
                f"the model ends in no {wanted}, so {loss._name} would take its logits for "
                f"probabilities; add one, or use losses.{loss._kind}(from_logits=True)"
            )
        if activation and any(getattr(m, "threshold", 0.5) == 0 for m in self.metrics):
            raise Unsupported(
                "BinaryAccuracy: threshold=0 is supported only for logits"
            )

    def warn_of_logits(self) -> None:
        """Warns, as Keras does, of from_logits=True after a softmax or a sigmoid."""
        if getattr(self.loss, "from_logits", False):
            warnings.warn(
                f"the loss has from_logits=True, but the model ends in a "
                f"{self.loss._activation}; the loss takes the logits from before that",
                stacklevel=3,
            )

    def loss_settings(self, shape: Shape, class_weight: Any = None) -> Json:
        if class_weight is None:
            return self.loss._settings()
        if not isinstance(class_weight, Mapping) or self.loss._activation is None:
            raise InvalidArgument(
                "class_weight needs a cross-entropy, and {class: weight}"
            )
        weights = [1.0] * max(math.prod(shape), 2)
        for label, weight in class_weight.items():
            number = (
                int(label) if isinstance(label, float) and label.is_integer() else label
            )
            index = whole("a class in class_weight", number, 0, len(weights) - 1)
            weights[index] = real("a class's weight", weight)
        return {**self.loss._settings(), "class_weights": weights}

    def labels_of(self, y: Any, count: int, shape: Shape, name: str) -> Array:
        if isinstance(self.loss, losses.SparseCategoricalCrossentropy):
            return as_labels(y, count, name)
        return as_targets(y, count, shape, name)

    def logs(self, loss: float, accuracy: float, prefix: str = "") -> dict[str, float]:
        found = {**dict.fromkeys(self.names, accuracy), "loss": loss}
        return {prefix + name: found[name] for name in sorted(found)}

    def result(self, logs: dict[str, float], as_dict: bool) -> Any:
        """As `evaluate` gives it."""
        if as_dict:
            return logs
        return (
            [logs[name] for name in ("loss", *self.names)]
            if self.names
            else logs["loss"]
        )
