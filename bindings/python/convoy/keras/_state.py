"""What Keras keeps for the whole process: layers' numbers, and the seed."""

from __future__ import annotations

import itertools
import random
import re

_taken_names: set[str] = set()


def unique_name(class_name: str) -> str:
    """conv2d, conv2d_1 and so on, as Keras makes them."""
    words = re.sub("(.)([A-Z][a-z]+)", r"\1_\2", class_name)
    stem = re.sub("([a-z])([A-Z])", r"\1_\2", words).lower()
    names = (f"{stem}_{number}" if number else stem for number in itertools.count())
    return take_name(next(name for name in names if name not in _taken_names))


def take_name(name: str) -> str:
    _taken_names.add(name)
    return name


def forget_names() -> None:
    _taken_names.clear()


def next_seed() -> int:
    """From Python's own generator, as in Keras, so each forked process draws differently."""
    return random.getrandbits(63)
