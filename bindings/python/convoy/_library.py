"""<convoy/c_api.h>, as ctypes sees it."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from ctypes import (
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any, ClassVar

from . import errors


class Stopped(errors.Error):
    """A stop flag ended the call."""


# By convoy_status.
ERRORS: dict[int, type[errors.Error]] = {
    1: errors.InvalidArgument,
    2: errors.FileError,
    3: errors.Unsupported,
    4: errors.DeviceError,
    5: errors.NoGpu,
    6: errors.Diverged,
    7: Stopped,
    8: errors.OutOfMemory,
}
EPOCH_BEGAN, STEPS_TAKEN, EPOCH_ENDED, WORK_DONE, NOTE = range(1, 6)
TYPES = {"uint8": 1, "float32": 2, "int32": 3, "int64": 4}
PIXEL_FORMATS = {1: 1, 3: 2, 4: 4}  # By the number of channels: grey, RGB and RGBA.


class Sized(ctypes.Structure):
    """A struct that begins with its own size."""

    _fields_: ClassVar[Any] = (("struct_size", c_size_t),)

    def __init__(self, *fields: Any, **named: Any) -> None:
        super().__init__(ctypes.sizeof(self), *fields, **named)


class Progress(Sized):
    _fields_ = (
        ("event", c_int),
        ("text", c_char_p),
        ("done", c_uint64),
        ("total", c_uint64),
        ("epoch", c_int64),
        ("step", c_int64),
        ("loss", c_double),
        ("accuracy", c_double),
        ("seconds", c_double),
        ("learning_rate", c_double),
        ("validation_samples", c_uint64),
        ("validation_loss", c_double),
        ("validation_accuracy", c_double),
    )


ProgressFunction = ctypes.CFUNCTYPE(None, ctypes.POINTER(Progress), c_void_p)


class Control(Sized):
    _fields_ = (
        ("on_progress", ProgressFunction),
        ("user_data", c_void_p),
        ("every_steps", c_int64),
        ("stop", c_void_p),
    )


class Samples(Sized):
    _fields_ = (
        ("inputs", c_void_p),
        ("input_count", c_size_t),
        ("input_type", c_int),
        ("labels", c_void_p),
        ("label_count", c_size_t),
        ("label_type", c_int),
    )


class Metrics(Sized):
    _fields_ = (("loss", c_double), ("accuracy", c_double), ("samples", c_uint64))


class ModelOptions(Sized):
    _fields_ = (
        ("device", c_char_p),
        ("threads", c_int),
        ("require_gpu", c_int),
        ("seed", c_uint64),
        ("input_scale", c_float),
        ("optimizer", c_char_p),
        ("loss", c_char_p),
        ("more", c_char_p),
        ("data", c_void_p),
    )


class FitOptions(Sized):
    _fields_ = (
        ("epochs", c_int),
        ("batch_size", c_int),
        ("no_shuffle", c_int),
        ("restart_epoch", c_int),
        ("validation", ctypes.POINTER(Samples)),
        ("validation_split", c_double),
    )


class Image(Sized):
    _fields_ = (
        ("pixels", c_void_p),
        ("height", c_int),
        ("width", c_int),
        ("stride", c_size_t),
        ("format", c_int),
        ("invert", c_int),
    )


def library_path() -> Path:
    name = "convoy_c.dll" if os.name == "nt" else "libconvoy_c.so"
    given = os.environ.get("CONVOY_C_LIBRARY")
    return Path(given or Path(__file__).parent / "lib" / name).resolve()


@functools.cache
def library() -> ctypes.CDLL:
    """Loads it on first use. ctypes releases the GIL for each call."""
    try:
        loaded = ctypes.CDLL(str(library_path()))
    except OSError as error:
        raise errors.FileError(
            f"Convoy's library cannot be loaded: {error}. Install the package with "
            "pip, or name a built library in CONVOY_C_LIBRARY"
        ) from error
    loaded.convoy_last_error.restype = c_char_p
    loaded.convoy_version.restype = c_char_p
    for folder in map(Path, sys.path):
        if folder.is_absolute() and folder.name in ("site-packages", "dist-packages"):
            loaded.convoy_add_python_site(encode_path(folder))
    return loaded


def encode_path(path: str | os.PathLike[str]) -> bytes:
    if not isinstance(path, (str, os.PathLike)) or "\0" in os.fspath(path):
        raise errors.InvalidArgument(f"{path!r} is not a path; give a str or a Path")
    return os.fsencode(path)


def call_here(name: str, *arguments: Any) -> None:
    """Calls convoy_NAME on this thread. A struct is passed by its address."""
    passed = [
        ctypes.byref(each) if isinstance(each, Sized) else each for each in arguments
    ]
    status = getattr(library(), f"convoy_{name}")(*passed)
    if status != 0:
        message = library().convoy_last_error().decode(errors="replace")
        raise ERRORS.get(status, errors.Error)(message)
