"""timm's frozen features with scikit-learn's logistic regression, from files to a saved model."""

import sys
from pathlib import Path
from typing import Any

import timm
import torch
from protocol import TIMM_NAMES, seconds_of, serve
from sklearn.linear_model import LogisticRegression
from torchvision.datasets import ImageFolder


def transfer(name: str, folder: Path, batch: int) -> None:
    network = timm.create_model(TIMM_NAMES[name], pretrained=True, num_classes=0)
    network = network.eval().to(memory_format=torch.channels_last)
    transform = timm.data.create_transform(
        **timm.data.resolve_model_data_config(network)
    )

    def features_and_labels(split: str) -> tuple[Any, Any]:
        pictures = ImageFolder(folder / split, transform)
        with torch.inference_mode():
            features = [
                network(images.contiguous(memory_format=torch.channels_last))
                for images, _ in torch.utils.data.DataLoader(pictures, batch)
            ]
        return torch.cat(features).numpy(), pictures.targets

    head = LogisticRegression(max_iter=1000).fit(*features_and_labels("train"))
    head.score(*features_and_labels("test"))
    torch.save((network.state_dict(), head), "transfer.pt")


def main() -> None:
    _, _, name, folder, _, batch, threads = sys.argv[1:]
    torch.set_num_threads(int(threads))
    serve(
        f"timm {timm.__version__} with a logistic regression",
        lambda: seconds_of(lambda: transfer(name, Path(folder), int(batch))),
    )


if __name__ == "__main__":
    main()
