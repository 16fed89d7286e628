"""The optimizers, with Keras 3's definitions and defaults."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .._arrays import Array
from .._checks import (
    Fixed,
    choose,
    missing_attribute,
    missing_names,
    real,
    refuse_others,
)
from .._native import Json
from ..errors import InvalidArgument, Unsupported

_CLIPPING = {
    "clipvalue": "clip_value",
    "clipnorm": "clip_norm",
    "global_clipnorm": "clip_global_norm",
}
_FIXED: Fixed = {
    "ema_momentum": (0.99,),
    "ema_overwrite_frequency": (None,),
    "gradient_accumulation_steps": (None,),
    "loss_scale_factor": (None,),
    "use_ema": (False,),
}


class _Rate(np.lib.mixins.NDArrayOperatorsMixin):
    """Acts as a number and, like Keras's variable, always has the optimizer's current rate."""

    shape = ()

    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer = optimizer

    def numpy(self) -> float:
        return self._optimizer._rate

    __float__ = numpy

    def assign(self, value: float) -> None:
        self._optimizer.learning_rate = value

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(float(self), dtype)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> Any:
        if options.get("out", [None])[0] is self:
            del options["out"]  # So `rate *= 2` gives a new number, as for a float.
        plain = (float(each) if isinstance(each, _Rate) else each for each in inputs)
        return getattr(ufunc, method)(*plain, **options)

    def __bool__(self) -> bool:
        return bool(float(self))

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def __format__(self, spec: str) -> str:
        return format(float(self), spec)

    def __repr__(self) -> str:
        return repr(float(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)


class Optimizer:
    """The base of the optimizers. Their state belongs to the model that they train."""

    _arguments: ClassVar[tuple[str, ...]]
    _fixed: ClassVar[Fixed] = {}

    def __init__(
        self,
        learning_rate: float,
        *,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        name: str | None = None,
        **others: Any,
    ) -> None:
        kind = type(self).__name__
        if "lr" in others:
            raise Unsupported(
                f"{kind}: Keras 3 has no argument 'lr'; say learning_rate"
            )
        refuse_others(kind, others, {**_FIXED, **self._fixed})
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.clipnorm, self.clipvalue = clipnorm, clipvalue
        self.global_clipnorm = global_clipnorm
        self.name = name or kind.lower()
        limits = [limit for limit in _CLIPPING if getattr(self, limit) is not None]
        if len(limits) > 1:
            raise InvalidArgument(f"{kind} has {' and '.join(limits)}; keep one")
        if limits and real(limits[0], getattr(self, limits[0])) <= 0:
            raise InvalidArgument(f"{kind}: {limits[0]} must be above 0, or None")

    @property
    def learning_rate(self) -> Any:
        """A callback may set it; the next step then uses the new one. `float` gives a copy."""
        return _Rate(self)

    @learning_rate.setter
    def learning_rate(self, value: float) -> None:
        if callable(value):
            raise Unsupported(
                "learning_rate cannot be a schedule; use callbacks.LearningRateScheduler"
            )
        rate = real("learning_rate", value)
        if rate < 0:
            raise InvalidArgument(f"learning_rate is {rate}; it must be 0 or more")
        self._rate = rate

    lr = learning_rate

    if not TYPE_CHECKING:  # So that a type checker still finds a misspelt name.
        __getattr__ = missing_attribute

    def get_config(self) -> Json:
        names = ("name", "weight_decay", *_CLIPPING, *self._arguments)
        return {"learning_rate": self._rate, **{n: getattr(self, n) for n in names}}

    def _settings(self) -> Json:
        """For the engine: all but the learning rate, which may change."""
        kind = next(k for k in (SGD, RMSprop, Adam) if isinstance(self, k))
        names = {**{name: name for name in self._arguments}, **_CLIPPING}
        given = {key: getattr(self, name) for name, key in names.items()}
        return {
            "kind": "AdamW" if kind is Adam else kind.__name__,
            "weight_decay": self.weight_decay or 0,
            **{key: value for key, value in given.items() if value is not None},
        }


class SGD(Optimizer):
    """Gradient descent, perhaps with momentum."""

    _arguments = ("momentum", "nesterov")

    def __init__(
        self,
        learning_rate: float = 0.01,
        momentum: float = 0.0,
        nesterov: bool = False,
        **others: Any,
    ) -> None:
        super().__init__(learning_rate, **others)
        self.momentum, self.nesterov = real("momentum", momentum), bool(nesterov)


class RMSprop(Optimizer):
    """Keras's default."""

    _arguments = ("rho", "momentum", "epsilon")
    _fixed: ClassVar[Fixed] = {"centered": (False,)}

    def __init__(
        self,
        learning_rate: float = 0.001,
        rho: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-7,
        **others: Any,
    ) -> None:
        super().__init__(learning_rate, **others)
        self.rho, self.momentum = real("rho", rho), real("momentum", momentum)
        self.epsilon = real("epsilon", epsilon)


class Adam(Optimizer):
    """Adam. Any `weight_decay` is decoupled, as AdamW's is."""

    _arguments = ("beta_1", "beta_2", "epsilon")
    _fixed: ClassVar[Fixed] = {"amsgrad": (False,)}

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        **others: Any,
    ) -> None:
        super().__init__(learning_rate, **others)
        self.beta_1, self.beta_2 = real("beta_1", beta_1), real("beta_2", beta_2)
        self.epsilon = real("epsilon", epsilon)


class AdamW(Adam):
    """Adam with weight decay."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        weight_decay: float = 0.004,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        **others: Any,
    ) -> None:
        super().__init__(
            learning_rate, beta_1, beta_2, epsilon, weight_decay=weight_decay, **others
        )


_NAMES = {kind.__name__.lower(): kind for kind in (Adam, AdamW, RMSprop, SGD)}


def get(identifier: Any) -> Optimizer:
    """From a name, an optimizer, or the configuration of one."""
    if isinstance(identifier, (SGD, RMSprop, Adam)):
        return identifier
    is_config = isinstance(identifier, dict)
    name = identifier.get("class_name") if is_config else identifier
    kind = choose("optimizer", name.lower() if isinstance(name, str) else name, _NAMES)
    made: Optimizer = kind(**identifier["config"]) if is_config else kind()
    return made


__getattr__ = missing_names(__name__)
