"""What a Keras script for a small CNN uses, with Keras's names, arguments and results.

Anything else raises `convoy.Unsupported`. docs/python.md lists what there is.
"""

from .._checks import missing_names
from . import (
    activations,
    backend,
    callbacks,
    datasets,
    initializers,
    layers,
    losses,
    metrics,
    models,
    optimizers,
    regularizers,
    utils,
)
from ._graph import KerasTensor, Layer
from ._model import Model
from ._sequential import Sequential
from .layers import Input

__all__ = [
    "Input",
    "KerasTensor",
    "Layer",
    "Model",
    "Sequential",
    "activations",
    "backend",
    "callbacks",
    "datasets",
    "initializers",
    "layers",
    "losses",
    "metrics",
    "models",
    "optimizers",
    "regularizers",
    "utils",
]
__getattr__ = missing_names(__name__)
