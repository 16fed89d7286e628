"""Small data, models and files for the tests."""

from __future__ import annotations

import gzip
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from convoy import keras
from convoy.keras import layers

ROOT = Path(__file__).parents[3]
FOUNDING_SCRIPT = ROOT / "docs/examples/mnist.py"
SPARSE = "sparse_categorical_crossentropy"


def bars(count: int = 48, side: int = 8) -> tuple[Any, Any]:
    """Noisy images as bytes, in which class N has a bright bar in row 2N."""
    random = np.random.default_rng(0)
    labels = np.arange(count) % 3
    images = random.integers(0, 60, (count, side, side, 1), dtype=np.uint8)
    images[np.arange(count), 2 * labels] = 255
    return images, labels


def scaled_bars(count: int = 48) -> tuple[Any, Any]:
    images, labels = bars(count)
    return images.astype("float32") / 255, labels


def small_cnn(optimizer: Any = "adam", loss: Any = SPARSE, first: Any = ()) -> Any:
    body = [
        layers.Conv2D(4, 3, activation="relu"),
        layers.MaxPool2D(),
        layers.Flatten(),
    ]
    head = layers.Dense(3, activation="softmax")
    model = keras.Sequential([keras.Input((8, 8, 1)), *first, *body, head])
    model.compile(optimizer, loss, metrics=["accuracy"])
    return model


def same_weights(left: Any, right: Any) -> bool:
    return len(left) == len(right) and all(map(np.array_equal, left, right))


def write_png(path: Path, pixels: Any) -> None:
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, {1: 0, 3: 2}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    chunks = b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


def write_bars_as_mnist(folder: Path, count: int) -> None:
    folder.mkdir(parents=True)
    images, labels = bars(count, 28)
    for split in ("train", "t10k"):
        content = struct.pack(">4I", 0x803, count, 28, 28) + images.tobytes()
        (folder / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(content))
        content = struct.pack(">2I", 0x801, count) + labels.astype("uint8").tobytes()
        (folder / f"{split}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(content))


def python(*arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        check=False,
    )


def run_founding_script(rounds: int, **variables: str) -> tuple[list[float], str]:
    """Gives each round's loss, and stderr. Its clock is replaced, to count the rounds."""
    code = (
        "import runpy, sys, types, convoy\n"
        f"ticks = iter([0] * {rounds + 1} + [30])\n"
        "sys.modules['time'] = types.SimpleNamespace(time=lambda: next(ticks))\n"
        f"runpy.run_path({str(FOUNDING_SCRIPT)!r})\n"
        "assert 'tensorflow' not in sys.modules and 'keras' not in sys.modules"
    )
    done = python("-c", code, **variables)
    assert done.returncode == 0, done.stderr
    lines = [line for line in done.stdout.splitlines() if line.startswith("Loss ")]
    return [float(line.split()[1].rstrip(",")) for line in lines], done.stderr
