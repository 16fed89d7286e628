"""From whatever a script passes to the contiguous arrays that the library takes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InvalidArgument, Unsupported

Array = NDArray[Any]
Shape = tuple[int, ...]


def as_array(values: Any, name: str) -> Array:
    """It copies only what is not an array already."""
    if values is None:
        raise InvalidArgument(f"{name} is missing; give an array")
    if not isinstance(values, (list, tuple, range)) and not hasattr(
        values, "__array__"
    ):
        raise Unsupported(
            f"{name} is a {type(values).__name__}, and Convoy takes only arrays; gather "
            "the samples in a NumPy array, or give each batch to train_on_batch"
        )
    if type(values).__name__ == "MaskedArray" and np.any(values.mask):
        raise InvalidArgument(f"{name} has masked values; fill them, or leave them out")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InvalidArgument(f"{name} is not one array: {error}") from None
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


def as_labels(values: Any, count: int, name: str = "y") -> Array:
    array = as_array(values, name)
    if array.shape not in ((count,), (count, 1)):
        raise InvalidArgument(
            f"{name} has the shape {array.shape}, but the loss takes a class number for "
            f"each of the {count} samples; for one-hot rows, use categorical_crossentropy"
        )
    # Wider numbers would round as float32, and a label that is wrong could become right.
    if array.dtype.kind == "f" and np.any(array != np.floor(array)):
        raise InvalidArgument(f"{name} has fractions or NaN; give whole class numbers")
    return packed(array, "uint8", "int32", "int64")


def as_targets(values: Any, count: int, shape: Shape, name: str = "y") -> Array:
    array = as_array(values, name)
    if not is_batch_of(array, shape) or len(array) != count:
        hint = ", or for class numbers use sparse_categorical_crossentropy"
        raise InvalidArgument(
            f"{name} has the shape {array.shape}, but the loss takes {(count, *shape)}; "
            f"give a target for each output{hint if array.size == count else ''}"
        )
    return packed(array, "uint8", "int32", "int64")
