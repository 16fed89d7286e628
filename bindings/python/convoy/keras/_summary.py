"""The table that `summary` prints."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._model import Model


def _rows(model: Model, expand_nested: bool, indent: str = "") -> Iterator[list[str]]:
    calls = {call.layer: call for call in reversed(model._path)}
    for layer in model.layers:
        call = calls.get(layer)
        yield [
            f"{indent}{layer.name} ({type(layer).__name__})",
            str(call.shape) if call else "?",
            f"{layer.count_params():,}" if call else "0 (unbuilt)",
            ", ".join(source.layer.name for source in call.inputs) if call else "",
            "-" if not layer.weights else "Y" if layer.trainable else "N",
        ]
        if expand_nested and hasattr(layer, "layers"):
            yield from _rows(layer, True, indent + "  ")  # type: ignore[arg-type]


def summary_lines(model: Model, expand_nested: bool, show_trainable: bool) -> list[str]:
    branches = any(len(call.inputs) > 1 for call in model._path)
    shown = [0, 1, 2] + [3] * branches + [4] * show_trainable
    heading = ["Layer (type)", "Output Shape", "Param #", "Connected to", "Trainable"]
    table = [heading, *_rows(model, expand_nested)]
    widths = [max(map(len, column)) for column in zip(*table)]
    lines = [
        "   ".join(f"{row[i]:{'>' if i == 2 else '<'}{widths[i]}}" for i in shown)
        for row in table
    ]
    rule = "=" * len(lines[0])
    total = model.count_params()
    trained = sum(math.prod(weight.shape) for weight in model.trainable_weights)
    return [
        f'Model: "{model.name}"',
        lines[0].rstrip(),
        rule,
        *(line.rstrip() for line in lines[1:]),
        rule,
        f"Total params: {total:,}",
        f"Trainable params: {trained:,}",
        f"Non-trainable params: {total - trained:,}",
    ]
