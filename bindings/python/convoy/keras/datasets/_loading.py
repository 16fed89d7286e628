from __future__ import annotations

import numpy as np

from ..._arrays import Array
from ..._native import load_named_set
from ..._progress import ProgressLine

Sets = tuple[tuple[Array, Array], tuple[Array, Array]]


def load(name: str, colour: bool) -> Sets:
    """In Keras's shapes: grey images have no channels, and colour ones a column of labels."""
    line = ProgressLine()
    try:
        sets = load_named_set(name, line.show_work)
    finally:
        line.clear()
    train, test = (
        (images, labels.astype(np.uint8)[:, None])
        if colour
        else (images.squeeze(-1), labels.astype(np.uint8))
        for images, labels in sets
    )
    return train, test
