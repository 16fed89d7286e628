"""How a kernel starts. Biases start at zero."""

from __future__ import annotations

from typing import Any, ClassVar

from .._checks import choose, missing_names, refuse_others, whole
from .._native import Json
from ..errors import Unsupported


class Initializer:
    """The base of the initializers. With a `seed`, a layer starts the same in every run."""

    _engine_name: ClassVar[str]

    def __init__(self, seed: int | None = None, **others: Any) -> None:
        unset = dict.fromkeys(["input_axes", "output_axes"], (None,))
        refuse_others(type(self).__name__, others, unset)
        self.seed = None if seed is None else whole("seed", seed, 0, 2**64 - 1)

    def get_config(self) -> Json:
        return {"seed": self.seed}


class GlorotUniform(Initializer):
    """Uniform, with a variance of 2 / (inputs + outputs)."""

    _engine_name = "glorot_uniform"


class GlorotNormal(Initializer):
    """A truncated normal, with a variance of 2 / (inputs + outputs)."""

    _engine_name = "glorot_normal"


class HeUniform(Initializer):
    """Uniform, with a variance of 2 / inputs."""

    _engine_name = "he_uniform"


class HeNormal(Initializer):
    """A truncated normal, with a variance of 2 / inputs."""

    _engine_name = "he_normal"


class Zeros:
    """For what starts at zero anyway, such as a bias."""


class Ones:
    """For what starts at one anyway, such as BatchNormalization's gamma."""


glorot_uniform, glorot_normal = GlorotUniform, GlorotNormal
he_uniform, he_normal = HeUniform, HeNormal
zeros, ones = Zeros, Ones

_KERNELS: dict[str, type[Initializer]] = {
    name: kind
    for kind in (GlorotUniform, GlorotNormal, HeUniform, HeNormal)
    for name in (kind._engine_name, kind.__name__)
}


def _for_kernel(given: Any) -> Initializer:
    if type(given) in _KERNELS.values():
        made: Initializer = given
    elif isinstance(given, dict):
        kind = choose("initializer", given.get("class_name"), _KERNELS)
        made = kind(given["config"].get("seed"))
    else:
        name = given.__name__ if given in _KERNELS.values() else given
        made = choose("initializer", name, _KERNELS)()
    return made


def _require(name: str, given: Any, kind: type) -> None:
    word = kind.__name__
    if not (isinstance(given, kind) or given in (kind, word, word.lower())):
        raise Unsupported(f"{name}={given!r} is not supported, only '{word.lower()}'")


__getattr__ = missing_names(__name__)
