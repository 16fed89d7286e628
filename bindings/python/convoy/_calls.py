"""Runs the library's calls so that Ctrl-C works and callbacks run on the caller's thread.

Python handles a signal only while its main thread runs Python. So a slow call runs on a thread
of its own, and the caller waits for its reports. While the caller handles one, that thread
still holds the model's lock, and so it also makes any calls that the handler needs.
"""

from __future__ import annotations

import ctypes
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from ._library import Control, Progress, ProgressFunction, call_here, library

Job = Callable[[], None]
# Windows interrupts no wait for a lock, so each wait is short.
WAIT_SECONDS = 0.05


class _Paused(threading.local):
    """While this thread handles a report, the queue of the thread that sent it."""

    jobs: queue.SimpleQueue[Job | None] | None = None


_paused = _Paused()


class Handle:
    """Owns a pointer that convoy_KIND_free takes."""

    def __init__(self, kind: str) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        free = getattr(library(), f"convoy_{kind}_free" if kind else "convoy_free")
        # At exit, a daemon thread may still be using it.
        weakref.finalize(self, free, self._as_parameter_).atexit = False

    @property
    def address(self) -> int:
        return self._as_parameter_.value or 0

    @property
    def result(self) -> Any:
        """To pass where a call gives the pointer. It keeps this handle alive."""
        pointer = ctypes.pointer(self._as_parameter_)
        setattr(pointer, "owner", self)  # noqa: B010
        return pointer


class SlowCall:
    """One call that may be slow. Pass `control` among its arguments if it takes one."""

    def __init__(
        self,
        on_progress: Callable[[Progress], None] | None = None,
        every_steps: int = 0,
    ) -> None:
        self._on_progress = on_progress
        self._stop = Handle("stop")
        call_here("stop_create", self._stop.result)
        self._reports: queue.SimpleQueue[Progress | None] = queue.SimpleQueue()
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._abandoned = False
        self.control = Control(every_steps=every_steps, stop=self._stop.address)
        if on_progress is not None:
            self.control.on_progress = ProgressFunction(self._report)

    def stop(self) -> None:
        call_here("stop_request", self._stop)

    def run(self, name: str, *arguments: Any) -> None:
        """After any exception here, it stops the call and waits for that to end."""
        outcome: Future[None] = Future()

        def work() -> None:
            if not outcome.set_running_or_notify_cancel():
                return
            try:
                call_here(name, *arguments)
                outcome.set_result(None)
            except Exception as error:  # noqa: BLE001
                outcome.set_exception(error)
            self._reports.put(None)

        try:
            if _paused.jobs is None:
                threading.Thread(target=work, name="convoy").start()
            else:
                _paused.jobs.put(work)
            while (progress := self._next_report()) is not None:
                self._handle(progress)
        except BaseException:
            self._abandoned = True
            self.stop()
            self._jobs.put(None)
            if not outcome.cancel():
                while not outcome.done():
                    self._next_report()
            raise
        finally:
            if outcome.done():
                self.control = Control()  # The callback in it refers to this object.
        outcome.result()

    def _next_report(self) -> Progress | None:
        while True:
            try:
                return self._reports.get(timeout=WAIT_SECONDS)
            except queue.Empty:
                continue

    def _handle(self, progress: Progress) -> None:
        outer = _paused.jobs
        try:
            _paused.jobs = self._jobs
            if self._on_progress is not None:
                self._on_progress(progress)
        finally:
            _paused.jobs = outer
        self._jobs.put(None)

    def _report(self, progress: Any, _user_data: Any) -> None:
        if self._abandoned:
            return
        copy = Progress.from_buffer_copy(progress.contents)
        copy.text = progress.contents.text
        self._reports.put(copy)
        while (job := self._jobs.get()) is not None:
            job()


def call(name: str, *arguments: Any) -> None:
    """Makes a quick call."""
    if _paused.jobs is None:
        call_here(name, *arguments)
    else:
        SlowCall().run(name, *arguments)
