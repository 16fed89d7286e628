"""Penalties on a kernel."""

from __future__ import annotations

from typing import Any

from .._checks import choose, missing_names, real, refuse_others
from .._native import Json


class L2:
    """Adds `l2` times the sum of the kernel's squares to the loss."""

    def __init__(self, l2: float = 0.01, **others: Any) -> None:
        refuse_others("L2", others, {})
        self.l2 = real("l2", l2)

    def get_config(self) -> Json:
        return {"l2": self.l2}


l2 = L2


def get(identifier: Any) -> L2 | None:
    """From None, "l2", an L2, or the configuration of one."""
    if identifier is None or type(identifier) is L2:
        return identifier
    is_config = isinstance(identifier, dict)
    name = identifier.get("class_name") if is_config else identifier
    choose("regularizer", name, dict.fromkeys(["l2", "L2"]))
    return L2(**identifier["config"]) if is_config else L2()


__getattr__ = missing_names(__name__)
