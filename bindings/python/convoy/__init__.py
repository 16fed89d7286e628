"""Convoy trains small convolutional networks: on a GPU if one works, and else on a fast CPU path.

`convoy.keras` runs a Keras script. `train` and `load` work on files, and `doctor` diagnoses the
GPU. docs/python.md is the guide.
"""

import sys as _sys

from . import _checks, keras
from ._classifier import Model, Prediction, load, train
from ._devices import Diagnosis, Finding, doctor, set_device
from ._library import library as _library_handle
from .errors import (
    DeviceError,
    Diverged,
    Error,
    FileError,
    InvalidArgument,
    NoGpu,
    OutOfMemory,
    Unsupported,
)
from .keras._conversion import from_keras

__all__ = [
    "DeviceError",
    "Diagnosis",
    "Diverged",
    "Error",
    "FileError",
    "Finding",
    "InvalidArgument",
    "Model",
    "NoGpu",
    "OutOfMemory",
    "Prediction",
    "Unsupported",
    "doctor",
    "from_keras",
    "keras",
    "load",
    "set_device",
    "train",
]

__version__: str = _library_handle().convoy_version().decode()
__getattr__ = _checks.missing_names(__name__)
_sys.meta_path.append(_checks.MissingModules())
