"""Times a Predictor on 640x480 BGR frames, against OpenCV's resize with ONNX Runtime.

bench/serving builds and installs what this needs. docs/deploying.md gives the method.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime

HEIGHT, WIDTH = 480, 640
OWN_NETWORKS = ("reference", "six-conv")
SECONDS_FOR_A_TURN = 0.2

Timer = Callable[[int], float]  # Gives the seconds that so many frames take.


def make_frames() -> Any:
    """Patches of colour with noise, and too many to stay in a core's own cache."""
    random = np.random.default_rng(0)
    patches = random.integers(0, 224, (4, 6, 8, 3), np.uint8)
    smooth = np.stack([cv2.resize(one, (WIDTH, HEIGHT)) for one in patches])
    return smooth + random.integers(0, 32, smooth.shape, np.uint8)


class Convoy:
    """bench/serving.cpp, in a process of its own."""

    def __init__(self, stack: ExitStack, build: Path, *words: str) -> None:
        command = [str(build / "bin/convoy-serving"), *words]
        pipe = subprocess.PIPE
        self.process = stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        )
        self.kernels = self.read()
        self.answer = np.array(self.read().split(), np.float32)

    def read(self) -> str:
        assert self.process.stdout
        if line := self.process.stdout.readline().strip():
            return str(line)
        raise SystemExit("convoy-serving failed")

    def seconds(self, threads: int, frames: int) -> float:
        print(threads, frames, file=self.process.stdin, flush=True)
        return float(self.read()) / threads


class Peer:
    """Crops before it resizes, and recolours after, into buffers bound in advance."""

    def __init__(self, model: Path, frames: Any, interpolation: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(
            model, options, ["CPUExecutionProvider"]
        )
        height, width, channels = self.session.get_inputs()[0].shape[1:]
        metadata = self.session.get_modelmeta().custom_metadata_map
        if short_side := json.loads(metadata["convoy.preprocessing"]).get("short_side"):
            top = round((HEIGHT - height * HEIGHT / short_side) / 2)
            left = round((WIDTH - width * HEIGHT / short_side) / 2)
            frames = frames[:, top : HEIGHT - top, left : WIDTH - left]
        self.frames = list(frames)
        self.interpolation = interpolation
        self.colours = cv2.COLOR_BGR2RGB if channels == 3 else cv2.COLOR_BGR2GRAY
        self.resized = np.zeros((height, width, 3), np.uint8)
        self.recoloured = np.zeros((height, width, channels), np.uint8)
        self.input = np.zeros((1, height, width, channels), np.float32)
        self.answer = np.zeros((1, self.session.get_outputs()[0].shape[1]), np.float32)
        self.binding = self.session.io_binding()
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        self.binding.bind_ortvalue_input("input", wrap(self.input))
        self.binding.bind_ortvalue_output("output", wrap(self.answer))

    def seconds(self, frames: int) -> float:
        size = self.resized.shape[1::-1]
        start = time.perf_counter()
        for call in range(frames):
            frame = self.frames[call % len(self.frames)]
            cv2.resize(frame, size, self.resized, interpolation=self.interpolation)
            cv2.cvtColor(self.resized, self.colours, self.recoloured)
            self.input[0] = self.recoloured
            self.session.run_with_iobinding(self.binding)
        return time.perf_counter() - start


def take_turns(timers: dict[str, Timer], rounds: int) -> dict[str, list[float]]:
    """Gives each round's seconds for one frame."""
    for timer in timers.values():
        timer(3)
    frames = max(3, round(SECONDS_FOR_A_TURN * 3 / next(iter(timers.values()))(3)))
    times: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            times[name].append(timer(frames) / frames)
    return times


def compare(network: str, builds: list[Path], rounds: int, folder: Path) -> None:
    frames = make_frames()
    frames.tofile(folder / "frames")
    model = network
    if network not in OWN_NETWORKS and not Path(network).is_file():
        model = str(folder / f"{network}.safetensors")
        command = [str(builds[0] / "bin/convoy"), "import", network, model]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    with ExitStack() as stack:

        def start(build: Path, name: str, onnx: str) -> Convoy:
            return Convoy(stack, build, name, f"{folder}/frames", f"{folder}/{onnx}")

        own = [start(build, model, "model.onnx") for build in builds]
        timers: dict[str, Timer] = {}
        for build, convoy in zip(builds, own):
            timers[f"{build.name}: {convoy.kernels}"] = partial(convoy.seconds, 1)
        timers["The first, on two threads"] = partial(own[0].seconds, 2)

        # What Python's calls alone cost.
        start(builds[0], "empty", "empty.onnx")
        idle = Peer(folder / "empty.onnx", frames[:, :2, :2].copy(), cv2.INTER_LINEAR)

        def less_python(peer: Peer, count: int) -> float:
            return peer.seconds(count) - idle.seconds(count)

        for name in ("INTER_AREA", "INTER_LINEAR"):
            peer = Peer(folder / "model.onnx", frames, getattr(cv2, name))
            peer.seconds(1)
            if np.corrcoef(peer.answer[0], own[0].answer)[0, 1] < 0.9:
                raise SystemExit(f"With {name}, the peer gives another answer")
            timers[f"OpenCV's {name} and ONNX Runtime"] = partial(less_python, peer)
        times = take_turns(timers, rounds)

    first = next(iter(times.values()))
    for name, seconds in times.items():
        low, middle, high = (1e6 * of(seconds) for of in (min, statistics.median, max))
        ratio = statistics.median(a / b for a, b in zip(seconds, first))
        print(
            f"| `{network}` | {name} | {middle:,.0f} µs ({low:,.0f} to {high:,.0f})"
            f" | {1 / ratio:.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path, help="build folders")
    parser.add_argument(
        "--networks",
        nargs="+",
        default=[*OWN_NETWORKS, "mobilenetv3_small", "resnet18"],
        help="also any pretrained network, or a model file",
    )
    parser.add_argument("--rounds", type=int, default=9)
    flags = parser.parse_args()
    cv2.setNumThreads(1)
    print(f"OpenCV {cv2.__version__}, ONNX Runtime {onnxruntime.__version__}\n")
    print("| Network | Run by | Time for a frame | Rate, relative to the first |")
    print("|---|---|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for network in flags.networks:
            compare(network, flags.builds, flags.rounds, Path(folder))


if __name__ == "__main__":
    main()
