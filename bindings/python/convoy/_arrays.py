"""From whatever a script passes to the contiguous arrays that the library takes."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InvalidArgument, Unsupported

Array = NDArray[Any]
Shape = tuple[int, ...]
_FOR_FILES = (
    "for files, use convoy.train, or save the model and use convoy.load(path).predict"
)


def as_array(values: Any, name: str) -> Array:
    """It copies only what is not an array already."""
    if values is None:
        raise InvalidArgument(f"{name} is missing; give an array")
    if isinstance(values, (str, os.PathLike)):
        raise Unsupported(f"{name} is a path, and this call takes arrays; {_FOR_FILES}")
    items = values if isinstance(values, (list, tuple)) else [values]
    if any(hasattr(item, "getpixel") for item in items):
        raise Unsupported(
            f"{name} holds a PIL image, and Convoy takes arrays; give np.asarray(image.convert('RGB'))"
        )
    if not isinstance(values, (list, tuple, range)) and not hasattr(
        values, "__array__"
    ):
        raise Unsupported(
            f"{name} is a {type(values).__name__}, and Convoy takes only arrays; gather "
            "the samples in a NumPy array, or make a call for each batch"
        )
    if type(values).__name__ == "MaskedArray" and np.any(values.mask):
        raise InvalidArgument(f"{name} has masked values; fill them, or leave them out")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InvalidArgument(f"{name} is not one array: {error}") from None
    if array.dtype.kind in "US" or (array.size and isinstance(array.flat[0], str)):
        raise InvalidArgument(
            f"{name} holds text; give real numbers. For labels, use names, numbers = "
            f"np.unique(labels, return_inverse=True); {_FOR_FILES}"
        )
    if array.dtype.kind not in "buif":
        raise InvalidArgument(f"{name} holds {array.dtype}; give real numbers")
    return array


def packed(array: Array, *kept: str) -> Array:
    """As float32 unless it has a `kept` type. It is copied once, or not at all."""
    kind = array.dtype.name if array.dtype.name in kept else "float32"
    with np.errstate(over="ignore"):  # The library names any value that is not finite.
        return np.require(array, kind, ["C_CONTIGUOUS", "ALIGNED"])


def is_batch_of(array: Array, shape: Shape) -> bool:
    """As in Keras, either side may have a last axis of 1 that the other lacks."""
    given = array.shape[1:]
    return array.ndim > 0 and (shape in (given, (*given, 1)) or (*shape, 1) == given)


def as_inputs(values: Any, shape: Shape, name: str = "x") -> Array:
    array = as_array(values, name)
    if not is_batch_of(array, shape):
        raise InvalidArgument(
            f"{name} has the shape {array.shape}, but the model takes {(None, *shape)}: "
            "samples first, and an image's channels last"
        )
    return packed(array, "uint8")


def _one_for_each(values: Any, count: int, name: str) -> Array:
    array = as_array(values, name)
    if array.shape[:1] != (count,):
        raise InvalidArgument(
            f"{name} has the shape {array.shape}, but there are {count} samples; give "
            "one label or target for each of them"
        )
    return array


def as_labels(values: Any, count: int, name: str = "y") -> Array:
    array = _one_for_each(values, count, name)
    if array.shape not in ((count,), (count, 1)):
        raise InvalidArgument(
            f"{name} has the shape {array.shape}, but the loss takes a class number for "
            f"each of the {count} samples; for one-hot rows, use categorical_crossentropy"
        )
    # Checked before the conversion to float32, which would round 1.00000001 to class 1.
    if array.dtype.kind == "f" and np.any(array != np.floor(array)):
        raise InvalidArgument(f"{name} has fractions or NaN; give whole class numbers")
    return packed(array, "uint8", "int32", "int64")


def as_targets(values: Any, count: int, shape: Shape, name: str = "y") -> Array:
    array = _one_for_each(values, count, name)
    if not is_batch_of(array, shape):
        hint = ", or for class numbers use sparse_categorical_crossentropy"
        raise InvalidArgument(
            f"{name} has the shape {array.shape}, but the loss takes {(count, *shape)}; "
            f"give a target for each output{hint if array.size == count else ''}"
        )
    return packed(array, "uint8", "int32", "int64")
