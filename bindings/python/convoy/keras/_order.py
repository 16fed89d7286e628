"""The calls of layers that lead from a functional model's input to its output."""

from __future__ import annotations

from typing import Any

from ..errors import InvalidArgument, Unsupported
from ._graph import KerasTensor, Layer


def _only(what: str, given: Any) -> KerasTensor:
    items = list(given) if isinstance(given, (list, tuple)) else [given]
    if len(items) != 1 or not isinstance(items[0], KerasTensor):
        raise Unsupported(
            f"{what} is {given!r}; Convoy's models take and give one tensor"
        )
    return items[0]


def calls_between(inputs: Any, outputs: Any) -> list[KerasTensor]:
    """In Keras's order, which is that of `get_weights`: the furthest from the output first."""
    first, last = _only("inputs", inputs), _only("outputs", outputs)
    met: dict[KerasTensor, int] = {}
    finished = []
    stack = [(last, False)]
    while stack:
        call, is_done = stack.pop()
        if is_done:
            finished.append(call)
        elif call not in met:
            met[call] = len(met)
            stack.append((call, True))
            if call is first:
                continue
            if not call.inputs:
                raise InvalidArgument(
                    f"the output needs '{call.layer.name}', which is not the model's input"
                )
            stack.extend((each, False) for each in reversed(call.inputs))
    depths = dict.fromkeys(finished, 0)
    deepest_use: dict[Layer, int] = {}
    for call in reversed(finished):
        # Keras puts each call of a shared layer at least as deep as those that it has seen.
        depths[call] = max(depths[call], deepest_use.get(call.layer, 0))
        deepest_use[call.layer] = depths[call]
        for source in () if call is first else call.inputs:
            depths[source] = max(depths[source], depths[call] + 1)
    return sorted(finished, key=lambda call: (-depths[call], met[call]))
