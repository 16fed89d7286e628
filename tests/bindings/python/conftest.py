"""ctest runs each file here alone, and learns from exit code 77 that it was skipped, and why."""

from __future__ import annotations

from pathlib import Path

import convoy
import pytest

SKIPPED = 77
reasons: list[str] = []


@pytest.fixture(autouse=True)
def fresh_start(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CONVOY_OFFLINE", "1")
    convoy.set_device("cpu", threads=1)
    convoy.keras.backend.clear_session()
    convoy.keras.utils.set_random_seed(1)


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.skipped and isinstance(report.longrepr, tuple):
        reasons.append(report.longrepr[2].removeprefix("Skipped: "))


def pytest_sessionfinish(session: pytest.Session) -> None:
    if reasons and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
        session.exitstatus = SKIPPED


def pytest_unconfigure() -> None:
    print("\n".join(reasons))
