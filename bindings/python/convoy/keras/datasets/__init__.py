"""Data sets, from Convoy's cache or Keras's, or else downloaded."""

from ..._checks import missing_names
from . import cifar10, fashion_mnist, mnist

__all__ = ["cifar10", "fashion_mnist", "mnist"]
__getattr__ = missing_names(__name__)
