"""Models, and opening saved ones."""

from __future__ import annotations

import os
from typing import Any

from .._checks import missing_names, refuse_others
from .._library import encode_path
from ._config import model_from
from ._graph import serialise
from ._model import Model
from ._saving import model_from_source
from ._sequential import Sequential

__all__ = ["Model", "Sequential", "clone_model", "load_model", "save_model"]


def load_model(
    filepath: str | os.PathLike[str], *, compile: bool = True, **others: Any
) -> Model:
    """Opens any Convoy model file. One from `save` goes on training as if never saved."""
    if others.get("custom_objects") == {}:
        del others["custom_objects"]
    refuse_others(
        "load_model", others, {"custom_objects": (None,), "safe_mode": (True,)}
    )
    encode_path(filepath)
    return model_from_source(filepath, compile)


def save_model(model: Model, filepath: str | os.PathLike[str], **options: Any) -> None:
    """The same as `model.save(filepath)`."""
    model.save(filepath, **options)


def clone_model(model: Model, **others: Any) -> Model:
    """The same layers with new weights. It is not compiled."""
    unset = dict.fromkeys(["call_function", "clone_function", "input_tensors"], (None,))
    refuse_others("clone_model", others, {**unset, "recursive": (False,)})
    return model_from(serialise(model))


__getattr__ = missing_names(__name__)
