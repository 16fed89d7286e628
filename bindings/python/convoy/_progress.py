"""A line of progress: redrawn on a terminal and in a notebook, and printed once elsewhere."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Mapping
from typing import TextIO

from ._library import NOTE, WORK_DONE, Progress

BAR_WIDTH = 20
SECONDS_BETWEEN_DRAWS = 0.1


def _is_notebook(stream: TextIO) -> bool:
    return type(stream).__module__.startswith(("ipykernel", "google.colab"))


def printable(text: str) -> str:
    """Names from files may hold control characters, or ones that the console lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
    return text.encode(encoding, "replace").decode(encoding)


def figures(logs: Mapping[str, float]) -> str:
    return "".join(
        f" - {name}: {value:.4f}" if abs(value) >= 1e-3 else f" - {name}: {value:.4e}"
        for name, value in logs.items()
        if isinstance(value, float)
    )


class ProgressLine:
    def __init__(self, live: bool = True) -> None:
        stream = sys.stdout
        self._live = live and bool(stream) and (stream.isatty() or _is_notebook(stream))
        self._width = 0
        self._drawn = 0.0
        self.start()

    def start(self) -> None:
        self._start = time.monotonic()

    def show(self, done: int, total: int, text: str = "") -> None:
        now = time.monotonic()
        if not self._live or now - self._drawn < SECONDS_BETWEEN_DRAWS:
            return
        self._drawn = now
        line = f"{done}{text}"
        if 0 < done <= total:
            bar = ("=" * (BAR_WIDTH * done // total)).ljust(BAR_WIDTH, ".")
            left = (now - self._start) * (total - done) / done
            line = f"{done}/{total} [{bar}] {left:.0f}s left{text}"
        if not _is_notebook(sys.stdout):
            line = line[: shutil.get_terminal_size().columns - 1]
        print("\r" + line.ljust(self._width), end="", flush=True)
        self._width = len(line)

    def clear(self) -> None:
        if self._width:
            print("\r" + " " * self._width + "\r", end="", flush=True)
        self._width = 0

    def finish(self, steps: int, text: str = "") -> None:
        self.clear()
        seconds = time.monotonic() - self._start
        pace = f"{1000 * seconds / max(steps, 1):.1f}ms/step"
        print(f"{steps}/{steps} - {seconds:.1f}s - {pace}{text}", flush=True)

    def show_work(self, progress: Progress) -> None:
        """Shows a report of reading or downloading, or a note."""
        text = printable(progress.text.decode(errors="replace"))
        if progress.event == WORK_DONE:
            self.show(progress.done, progress.total, f" - {text}")
        elif progress.event == NOTE:
            self.clear()
            print(text, flush=True)
