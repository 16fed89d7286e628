"""Starts contestants, each in a process of its own, and times them in turn."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

PEERS = Path(__file__).resolve().parent / "peers"
CONVOY = PEERS.parent.parent / "build/bin/convoy-contestant"
CORES = len(os.sched_getaffinity(0))
WIDEST_RANGE = 1.5  # The slowest round over the fastest.
ATTEMPTS = 3


@dataclass(frozen=True)
class Work:
    data: Path
    task: str = "train"
    network: str = "reference"
    images: int = 60000
    batch: int = 64
    threads: int = CORES


@dataclass(frozen=True)
class Entry:
    """One column of a result. Its copies run at the same time, and the slowest counts."""

    name: str
    program: str  # "convoy", or a peer.
    set_up: str
    work: Work
    copies: int = 1

    def start(self, folder: str) -> "subprocess.Popen[str]":
        """It may write files in `folder`."""
        peer = [sys.executable, str(PEERS / f"{self.program}_peer.py")]
        work = self.work
        words = [
            work.task,
            work.network,
            work.data.resolve(),
            work.images,
            work.batch,
            work.threads,
        ]
        return subprocess.Popen(
            [
                *([str(CONVOY)] if self.program == "convoy" else peer),
                self.set_up,
                *map(str, words),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env={
                **os.environ,
                "CUDA_VISIBLE_DEVICES": "",
                "TF_CPP_MIN_LOG_LEVEL": "3",
                "PYTHONWARNINGS": "ignore",
            },
        )


@dataclass
class Result:
    entry: Entry
    description: str
    seconds: list[float] = field(default_factory=list)
    peak_mib: float = 0

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def steady(self) -> bool:
        return max(self.seconds) <= WIDEST_RANGE * min(self.seconds)


def answer(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    line: str = process.stdout.readline()
    if not line:
        sys.exit(f"This contestant stopped, for the reason above: {process.args!r}")
    return line.strip()


def peak_mib(process: "subprocess.Popen[str]") -> float:
    words = Path(f"/proc/{process.pid}/status").read_text().split()
    return int(words[words.index("VmHWM:") + 1]) / 1024


def race(entries: list[Entry], rounds: int, attempts: int = ATTEMPTS) -> list[Result]:
    """Interleaves the entries, so that a slow minute of the machine's falls on all of them.
    If any entry's rounds range widely, all are run again."""
    folder = tempfile.TemporaryDirectory()
    teams = [
        [entry.start(folder.name) for _ in range(entry.copies)] for entry in entries
    ]
    results = [
        Result(entry, max(answer(process) for process in team).removeprefix("ready "))
        for entry, team in zip(entries, teams, strict=True)
    ]
    for _ in range(attempts):
        for result in results:
            result.seconds.clear()
        for result, team in list(zip(results, teams, strict=True)) * rounds:
            time.sleep(0.1)  # Lets the last contestant's threads stop spinning.
            for process in team:
                print(file=process.stdin, flush=True)
            result.seconds.append(max(float(answer(process)) for process in team))
        if all(result.steady for result in results):
            break
    for result, team in zip(results, teams, strict=True):
        result.peak_mib = max(map(peak_mib, team))
        for process in team:
            process.communicate()
    folder.cleanup()
    return results


def fastest(candidates: list[Entry], images: int) -> Entry:
    """Picks a peer's best set-up in a short heat."""
    heat = race(
        [
            replace(entry, work=replace(entry.work, images=images))
            for entry in candidates
        ],
        3,
        attempts=1,
    )
    for result in heat:
        print(
            f"  heat: {result.description}, batch {result.entry.work.batch}: {result.median:.3f} s"
        )
    return min(zip(heat, candidates, strict=True), key=lambda pair: pair[0].median)[1]
