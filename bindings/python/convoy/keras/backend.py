"""The few calls of keras.backend that scripts use around a model."""

import gc

from .._checks import missing_names
from . import _state


def clear_session(free_memory: bool = True) -> None:
    """Numbers layers from the start again, and frees the models that nothing refers to."""
    _state.forget_names()
    if free_memory:
        gc.collect()


def image_data_format() -> str:
    """Images are height x width x channels."""
    return "channels_last"


__getattr__ = missing_names(__name__)
