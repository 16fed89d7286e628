"""PyTorch on the CPU.

The set-up is "default", "channels-last", "compiled", "frozen", "bfloat16" or "compiled bfloat16".
"""

import io
import os
from typing import Any

import timm
import torch
from protocol import NETWORKS, TIMM_NAMES, Job, seconds_of, serve
from torch import nn


def normalised_conv(filters: int, kernel: int, stride: int) -> list[Any]:
    # With a stride, this pads the other side than Keras's "same" does. The work is equal, and
    # PyTorch is spared a padded copy.
    return [
        nn.LazyConv2d(filters, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(filters, eps=1e-3),
    ]


class ResidualBlock(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, filters: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *normalised_conv(filters, 3, stride),
            nn.ReLU(inplace=True),
            *normalised_conv(filters, 3, 1),
        )
        self.shortcut = nn.Sequential(
            *(normalised_conv(filters, 1, stride) if stride > 1 else [])
        )

    def forward(self, images: Any) -> Any:
        return self.body(images).add_(self.shortcut(images)).relu_()


def residual_layers() -> list[Any]:
    return [
        *normalised_conv(16, 3, 1),
        nn.ReLU(inplace=True),
        ResidualBlock(16, 1),
        ResidualBlock(32, 2),
        ResidualBlock(64, 2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    ]


def plain_layers(name: str) -> list[Any]:
    convolutions, hidden_units = NETWORKS[name]
    layers: list[Any] = []
    for conv in convolutions:
        padding = conv.kernel // 2 if conv.padding == "same" else 0
        layers.append(nn.LazyConv2d(conv.filters, conv.kernel, padding=padding))
        # Pooling first gives the same values, and the ReLU a quarter of the work.
        layers += [nn.MaxPool2d(2)] * conv.pool + [nn.ReLU(inplace=True)]
    layers.append(nn.Flatten())
    for units in hidden_units:
        layers += [nn.LazyLinear(units), nn.ReLU(inplace=True)]
    return layers


def build_network(job: Job) -> Any:
    if job.network in TIMM_NAMES:
        return timm.create_model(TIMM_NAMES[job.network], pretrained=True)
    layers = residual_layers() if job.network == "resnet" else plain_layers(job.network)
    network = nn.Sequential(*layers, nn.LazyLinear(10))
    network(torch.from_numpy(job.images[:1]).permute(0, 3, 1, 2))
    return network


def export_onnx(network: Any, batch: Any) -> bytes:
    exported = io.BytesIO()
    torch.onnx.export(
        network.eval(),
        (torch.from_numpy(batch),),
        exported,
        input_names=["x"],
        output_names=["y"],
        dynamo=False,
    )
    return exported.getvalue()


def main() -> None:
    job = Job()
    # Freezing folds the weights into compiled code. It is read when the first optimizer is made.
    os.environ["TORCHINDUCTOR_FREEZING"] = str(int(job.set_up == "frozen"))
    torch.set_num_threads(job.threads)
    torch.set_flush_denormal(True)
    layout = torch.contiguous_format if job.set_up == "default" else torch.channels_last
    images = (
        torch.from_numpy(job.images)
        .permute(0, 3, 1, 2)
        .contiguous(memory_format=layout)
    )
    labels = torch.from_numpy(job.labels)
    network = build_network(job).to(memory_format=layout)
    optimizer = torch.optim.Adam(network.parameters(), eps=1e-7, fused=True)
    network.train(job.task == "train")
    if job.set_up.startswith(("compiled", "frozen")):
        network = torch.compile(network, dynamic=False)

    def step(batch: Any) -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", enabled=job.set_up.endswith("bfloat16")):
            loss = nn.functional.cross_entropy(network(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()

    def train() -> None:
        for batch in torch.randperm(len(labels)).split(job.batch):
            step(batch)

    def predict() -> None:
        with torch.inference_mode():
            torch.cat([network(batch).softmax(1) for batch in images.split(job.batch)])

    # Compiling, for the full batch and the short one, stays off the clock.
    if job.task == "train":
        for size in {job.batch, len(labels) % job.batch or job.batch}:
            step(torch.arange(size))
    else:
        predict()
    serve(
        f"PyTorch {torch.__version__.split('+')[0]}, {job.set_up}",
        lambda: seconds_of(train if job.task == "train" else predict),
    )


if __name__ == "__main__":
    main()
