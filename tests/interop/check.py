"""Checks Convoy's files against safetensors and PyTorch.

Usage: check.py DRIVER, with docs/examples in PYTHONPATH.
"""

import json
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_weights
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from safetensors.torch import load_file as load_torch
from safetensors.torch import save_file as save_torch
from torch import nn

Array = Any
DRIVER = sys.argv[1]
TOLERANCE = 1e-5


def expect_close(what: str, actual: Array, expected: Array) -> None:
    assert actual.shape == expected.shape, f"{what}: {actual.shape}, {expected.shape}"
    difference = np.abs(actual - expected).max()
    print(f"{what}: differs by {difference:.1e}")
    assert difference <= TOLERANCE, what


def convoy_predicts(model: Path, weights: Path, inputs: Array) -> Array:
    question, answer = model.with_name("question"), model.with_name("answer")
    save_file({"inputs": inputs.astype("float32")}, question)
    subprocess.run([DRIVER, "predict", model, weights, question, answer], check=True)
    return load_file(answer)["outputs"]


def check_checksum(path: Path) -> None:
    """Follows docs/model-files.md."""
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    stated = metadata.pop("convoy.checksum")
    fields = [text.encode() for pair in sorted(metadata.items()) for text in pair]
    for name, tensor in sorted(load_file(path).items()):
        assert tensor.dtype == np.float32
        shape = "x".join(map(str, tensor.shape))
        fields += [name.encode(), b"F32", shape.encode(), tensor.tobytes()]
    computed = zlib.crc32(b"".join(struct.pack("<Q", len(f)) + f for f in fields))
    assert stated == f"{computed:08x}", path


def check_names(folder: Path) -> None:
    with safe_open(folder / "every-layer.safetensors", "numpy") as file:
        metadata = file.metadata()
    assert json.loads(metadata["convoy.class_names"]) == ["cat", '"<b>"', "猫"]
    assert metadata["author"] == "a test"


def check_pytorch_recipe(saved: Path, inputs: Array, outputs: Array) -> None:
    torch.manual_seed(1)
    net = nn.Sequential(
        nn.Conv2d(2, 4, (3, 2), bias=False),
        nn.BatchNorm2d(4, eps=1e-3),
        nn.ReLU(),
        nn.Conv2d(4, 8, (2, 3), groups=4),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(48, 7),
        nn.ReLU(),
        nn.Linear(7, 3),
        nn.Softmax(1),
    )
    layers = {"conv2d": net[0], "batch_normalization": net[1]}
    layers |= {"depthwise_conv2d": net[3], "dense": net[6], "dense_1": net[8]}
    flattened = {"dense": (8, 3, 2)}
    images = torch.from_numpy(inputs).permute(0, 3, 1, 2) / 255
    net(images)  # Moves the statistics.
    net.eval()

    weights = saved.with_name("weights")
    pytorch_weights.to_convoy(layers, flattened, str(weights))
    ours = convoy_predicts(saved, weights, inputs)
    expect_close("PyTorch to Convoy", ours, net(images).detach().numpy())
    pytorch_weights.from_convoy(layers, flattened, str(saved))
    expect_close("Convoy to PyTorch", net(images).detach().numpy(), outputs)


def check_other_types(saved: Path, inputs: Array) -> None:
    weights = saved.with_name("weights")
    for kind in torch.float16, torch.bfloat16, torch.float64:
        stored = {name: t.to(kind) for name, t in load_torch(saved).items()}
        save_torch(stored, weights)
        by_convoy = convoy_predicts(saved, weights, inputs)
        save_torch({name: t.float() for name, t in stored.items()}, weights)
        assert (by_convoy == convoy_predicts(saved, weights, inputs)).all(), kind


def main(folder: Path) -> None:
    subprocess.run([DRIVER, "write", folder], check=True)
    models = sorted(folder.glob("*.safetensors"))
    assert len(models) >= 15
    for path in models:
        check_checksum(path)
        check_checksum(path.with_suffix(".checkpoint"))
    check_names(folder)

    saved = folder / "recipes.safetensors"
    answers = load_file(saved.with_suffix(".answers"))
    check_pytorch_recipe(saved, answers["inputs"], answers["outputs"])
    check_other_types(saved, answers["inputs"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
