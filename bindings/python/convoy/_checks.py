"""Checks of arguments. ctypes would wrap a number that is too large, and say nothing."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .errors import InvalidArgument, Unsupported

# The arguments that Keras has and Convoy lacks, each with the values that change nothing.
Fixed = Mapping[str, tuple[Any, ...]]


class UnsupportedName(Unsupported, AttributeError):
    """An attribute that Keras may have. `hasattr` and `import` take it as missing."""


class UnsupportedModule(Unsupported, ModuleNotFoundError):
    """A module that Keras may have."""


_INSTEAD = {
    "applications": "convert a network of keras.applications with convoy.from_keras, or use convoy.train(folder, pretrained=True)",
    "Model.evaluate": "open the model's file with convoy.keras.models.load_model",
    "Model.fit": "open the model's file with convoy.keras.models.load_model",
    "image_dataset_from_directory": "to train on a folder of images, use convoy.train",
    "preprocessing": "to train on a folder of images, use convoy.train",
    "convoy.random": "for a seed, use keras.utils.set_random_seed",
    "schedules": "use callbacks.LearningRateScheduler",
    "to_json": "use get_config, or to_keras().to_json()",
}


def _not_supported(name: str) -> str:
    ways = (_INSTEAD[part] for part in (name, *name.split(".")) if part in _INSTEAD)
    return f"{name} is not supported; {next(ways, 'docs/python.md lists what is')}"


class Name(str):
    """Stands for a function of Keras's, as an argument. It cannot be called."""

    __slots__ = ()

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise Unsupported(
            f"{self} cannot be called; give it to a layer or to compile, or use NumPy"
        )


class MissingModules:
    """Goes last in `sys.meta_path`, so it is asked only for modules that do not exist."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name.startswith("convoy."):
            raise UnsupportedModule(_not_supported(name))


def missing_attribute(owner: object, name: str) -> Any:
    """A `__getattr__` for a class of convoy.keras."""
    if hasattr(type(owner), name):  # A property raised, and its own error says more.
        return object.__getattribute__(owner, name)
    raise UnsupportedName(_not_supported(f"{type(owner).__name__}.{name}"))


def whole(name: str, value: Any, least: int = 1, most: int = 2**31 - 1) -> int:
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_whole or not least <= int(value) <= most:
        raise InvalidArgument(
            f"{name} is {value!r}; give a whole number from {least} to {most}"
        )
    return int(value)


def real(name: str, value: Any) -> float:
    if getattr(value, "shape", None) == ():  # An array or a tensor with no axes.
        value = np.asarray(value).item()
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InvalidArgument(f"{name} is {value!r}; give a finite number")
    return float(value)


def refuse_others(owner: str, given: Mapping[str, Any], fixed: Fixed) -> None:
    """Lets through only those arguments that leave Keras's default as it is."""
    for name, value in given.items():
        if name not in fixed:
            raise Unsupported(f"{owner}: Convoy has no argument '{name}'; remove it")
        plain = tuple(value) if isinstance(value, list) else value
        is_simple = plain is None or isinstance(plain, (str, numbers.Real, tuple))
        if not is_simple or plain not in fixed[name]:
            shown = repr(value) if is_simple else f"<{type(value).__name__}>"
            raise Unsupported(
                f"{owner}: {name}={shown} is not supported, only {fixed[name][0]!r}"
            )


def choose(what: str, name: Any, table: Mapping[str, Any]) -> Any:
    if isinstance(name, type):
        raise InvalidArgument(
            f"the {what} is a class; make one, as {name.__name__}(...)"
        )
    if not isinstance(name, str) or name not in table:
        raise Unsupported(
            f"the {what} {name!r} is not supported; use one of {', '.join(table)}"
        )
    return table[name]


def missing_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module of convoy.keras."""

    def refuse(name: str) -> Any:
        if name == "__path__":  # So that importing a submodule reaches MissingModules.
            return []
        raise UnsupportedName(_not_supported(f"{module}.{name}"))

    return refuse
