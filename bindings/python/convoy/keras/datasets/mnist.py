"""Handwritten digits, by LeCun, Cortes and Burges."""

from ..._checks import refuse_others
from ._loading import Sets, load


def load_data(path: str = "mnist.npz") -> Sets:
    """(x_train, y_train), (x_test, y_test) as uint8: 60,000 and 10,000 images of 28x28."""
    refuse_others("load_data", {"path": path}, {"path": ("mnist.npz",)})
    return load("mnist", colour=False)
