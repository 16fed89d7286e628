"""Choosing the device, saying which is in use, and diagnosing the GPU."""

from __future__ import annotations

import os
import sys
from typing import Any, TypedDict

from ._calls import Handle, SlowCall
from ._checks import whole
from ._native import Json, NativeModel, decode_json
from ._progress import printable
from .errors import InvalidArgument

_settings: Json = {"device": "auto"}
_announced: set[str] = set()


class Finding(TypedDict):
    """One thing that is wrong, or worth knowing, about a GPU set-up."""

    code: str
    summary: str
    evidence: list[str]
    fix: str


class Diagnosis(TypedDict):
    """As `convoy doctor --json` gives it. `cause` is None if a GPU works."""

    usable: bool
    cause: Finding | None
    findings: list[Finding]


def set_device(
    device: str = "auto", *, threads: int = 0, require_gpu: bool = False
) -> None:
    """Chooses where models run. One that has already run stays where it is.

    `device` is "auto", "gpu", "cpu" or "reference", each with an optional ":N". With no
    working GPU, "auto" gives the reason and "gpu" the whole diagnosis. Both then use the
    CPU, unless `require_gpu` is set. With `threads` 0, the CPU uses all its cores.
    """
    kind, colon, number = str(device).partition(":")
    known = kind in ("auto", "gpu", "cuda", "cpu", "reference")
    if not known or (colon and not number.isdecimal()):
        raise InvalidArgument(
            f"device is {device!r}; use auto, gpu, cpu or reference, as in 'gpu:0'"
        )
    threads = whole("threads", threads, 0)
    _settings.update(device=device, threads=threads, require_gpu=bool(require_gpu))


def device_options() -> dict[str, Any]:
    return dict(_settings)


def announce(model: NativeModel) -> None:
    """Says where a model runs, unless the same was said before."""
    text = model.facts["device_text"]
    cause = model.facts["diagnosis"]["cause"]
    if cause and cause["code"] != "no-nvidia-gpu":
        text += f"\n  Fix: {cause['fix']}" if cause["fix"] else ""
        text += "\n  `python -m convoy doctor` says more."
    if text not in _announced and os.environ.get("CONVOY_LOG") not in ("error", "off"):
        _announced.add(text)
        print(f"convoy: {printable(text)}", file=sys.stderr)


def doctor(verbose: bool = True) -> Diagnosis:
    """Tries every GPU. If `verbose`, it prints what works, what does not, and the fix."""
    text = Handle("")
    SlowCall().run("diagnose_gpu", text.result)
    found = decode_json(text)
    if verbose:
        print(printable(_report(found)))
    return Diagnosis(
        usable=found["usable"], cause=found["cause"], findings=found["findings"]
    )


def _report(found: Json) -> str:
    if found["cause"] and found["cause"]["code"] == "no-nvidia-gpu":
        return f"Convoy trains on the CPU: {found['text']}"
    states = {None: "not tried", True: "ok", False: "FAILED"}
    lines = [
        f"{check['name']:<7} {states[check['passed']]:<9}  {check['detail']}".rstrip()
        for check in found["checks"]
    ]
    if not found["usable"]:
        return "\n".join([*lines, f"No usable GPU: {found['text']}"])
    best = found["devices"][0]
    lines.append(f"GPU ready: {best['name']} (GPU {best['index']}).")
    return "\n".join([*lines, f"Note: {found['text']}"] if found["text"] else lines)
