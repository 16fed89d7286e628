"""Labels and seeds."""

from __future__ import annotations

import random
from typing import Any

import numpy as np

from .._arrays import Array, as_array
from .._checks import missing_names, refuse_others, whole
from ..errors import InvalidArgument


def to_categorical(x: Any, num_classes: int | None = None, **others: Any) -> Array:
    """A one-hot row for each class number. By default the largest number is the last class."""
    refuse_others("to_categorical", others, {})
    given = as_array(np.asarray(x), "x")
    if given.ndim > 1 and given.shape[-1] == 1:
        given = given[..., 0]
    if not np.all((given >= 0) & (given < 2**31) & (given == np.floor(given))):
        raise InvalidArgument("x must hold class numbers: 0, 1, 2 and so on")
    labels = given.astype(np.int64)
    needed = int(labels.max(initial=-1)) + 1
    classes = (
        needed if num_classes is None else whole("num_classes", num_classes, needed)
    )
    rows = np.zeros((labels.size, classes))
    rows[np.arange(labels.size), labels.ravel()] = 1
    return rows.reshape(*labels.shape, classes)


def set_random_seed(seed: int) -> None:
    """Seeds Python, NumPy, and Convoy's weights, sample order and random layers."""
    seed = whole("seed", seed, 0, 2**32 - 1)
    random.seed(seed)
    np.random.seed(seed)


__getattr__ = missing_names(__name__)
