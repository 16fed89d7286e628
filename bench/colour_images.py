"""Turns folders of pictures into the IDX files that every contestant reads."""

import itertools
import struct
from pathlib import Path

from PIL import Image, ImageOps


def write_idx_set(pictures: Path, folder: Path, side: int, most: int) -> int:
    """`pictures` holds a folder for each class, and they take turns. Returns how many it wrote."""
    classes = sorted(path for path in pictures.iterdir() if path.is_dir())
    turns = itertools.zip_longest(*(sorted(group.iterdir()) for group in classes))
    labelled = [
        (label, path) for turn in turns for label, path in enumerate(turn) if path
    ][:most]
    pixels = b"".join(
        ImageOps.fit(Image.open(path).convert("RGB"), (side, side)).tobytes()
        for _, path in labelled
    )
    count = len(labelled)
    folder.mkdir(exist_ok=True)
    for split in ("train", "t10k"):
        (folder / f"{split}-images-idx4-ubyte").write_bytes(
            struct.pack(">5I", 0x804, count, side, side, 3) + pixels
        )
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I", 0x801, count) + bytes(label for label, _ in labelled)
        )
    return count
