"""What every peer shares: the networks, the data, and the exchange with compare.py."""

import gzip
import math
import struct
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Conv:
    """A convolution and its ReLU, perhaps followed by 2x2 max pooling."""

    filters: int
    kernel: int
    padding: str
    pool: bool


# The convolutions, then the hidden dense layers, as in workloads.h. Each ends in ten classes.
# Only PyTorch runs "resnet", so its peer describes that one.
NETWORKS: dict[str, tuple[list[Conv], list[int]]] = {
    "reference": (
        [
            Conv(32, 3, "valid", True),
            Conv(64, 3, "valid", True),
            Conv(64, 3, "valid", False),
        ],
        [64],
    ),
    "lenet5": ([Conv(6, 5, "same", True), Conv(16, 5, "valid", True)], [120, 84]),
    "six-conv": (
        [
            Conv(filters, 3, "same", pool)
            for filters in (32, 64, 128)
            for pool in (False, True)
        ],
        [128],
    ),
}

TIMM_NAMES = {
    "resnet18": "resnet18.a1_in1k",
    "mobilenetv3_small": "mobilenetv3_small_100.lamb_in1k",
    "mobilenetv3_large": "mobilenetv3_large_100.ra_in1k",
    "efficientnet_b0": "efficientnet_b0.ra_in1k",
}


def read_idx(folder: Path, stem: str, limit: int) -> Any:
    path = min(path for path in folder.rglob(f"{stem}*") if path.is_file())
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    shape = struct.unpack_from(f">{content[3]}I", content, 4)
    values = np.frombuffer(content, np.uint8, math.prod(shape), 4 + 4 * len(shape))
    return values.reshape(shape)[:limit]


class Job:
    """The command line: SET-UP TASK NETWORK DATA IMAGES BATCH THREADS."""

    def __init__(self) -> None:
        self.set_up, self.task, self.network, folder, count, batch, threads = sys.argv[
            1:
        ]
        self.batch = int(batch)
        self.threads = int(threads)
        pixels = read_idx(Path(folder), "train-images", int(count))
        # Scaled ahead of the clock, though Convoy scales on it. NHWC.
        self.images = pixels.reshape(*pixels.shape[:3], -1).astype(np.float32) / 255
        self.labels = read_idx(Path(folder), "train-labels", int(count)).astype(
            np.int64
        )


def seconds_of(task: Callable[[], object]) -> float:
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def serve(description: str, measure: Callable[[], float]) -> None:
    print("ready", description, flush=True)
    for _ in sys.stdin:
        print(measure(), flush=True)
