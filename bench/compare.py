"""Runs Convoy beside its peers, and writes the table and chart. Start it with bench/compare."""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from colour_images import write_idx_set
from contest import CONVOY, CORES, Entry, Result, Work, fastest, race
from ranks import describe_exchanges, race_ranks
from report import Row, timing, write_page

PRETRAINED = ["resnet18", "mobilenetv3_small", "mobilenetv3_large", "efficientnet_b0"]


def convoy(work: Work) -> Entry:
    return Entry("Convoy", "convoy", "auto", work)


def plain_onednn(work: Work) -> Entry:
    return Entry("Convoy on plain oneDNN", "convoy", "onednn", work)


def engines(work: Work) -> list[Entry]:
    return [
        Entry("ONNX Runtime", "onnxruntime", "-", work),
        Entry("OpenVINO", "openvino", "f32", work),
    ]


class Comparison:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.mnist = Work(options.mnist)
        self.rows: list[Row] = []
        self.notes: list[str] = []
        self.reference_pytorch: Entry | None = None

    def run(
        self, title: str, entries: list[Entry], charted: bool = False
    ) -> list[Result]:
        print(title)
        results = race(entries, self.options.rounds)
        for result in results:
            print(
                f"  {result.entry.name}: {timing(result)}, {result.median / results[0].median:.2f}x"
            )
        self.rows.append(Row(title, results, charted))
        return results

    def best_pytorch(
        self, work: Work, heat_images: int, batches: tuple[int, ...] = ()
    ) -> Entry:
        set_ups = ["default", "channels-last"]
        if work.network not in PRETRAINED or self.options.compile_large:
            set_ups += (
                ["compiled", "frozen"] if work.task == "predict" else ["compiled"]
            )
        candidates = [
            Entry("PyTorch", "pytorch", set_up, replace(work, batch=batch))
            for set_up in set_ups
            for batch in batches or (work.batch,)
        ]
        return fastest(candidates, heat_images)

    def pytorch_on(self, work: Work) -> Entry:
        self.reference_pytorch = self.reference_pytorch or self.best_pytorch(
            self.mnist, 3200
        )
        return replace(self.reference_pytorch, work=work)

    def reference(self) -> None:
        work = self.mnist
        entries = [
            convoy(work),
            plain_onednn(work),
            self.pytorch_on(work),
            Entry("Keras", "keras", "-", work),
        ]
        results = self.run("Reference workload, one epoch of MNIST", entries, True)
        self.notes.append(f"Convoy's kernels: {results[0].description}.")

    def fashion(self) -> None:
        if not self.options.fashion_mnist.is_dir():
            self.notes.append(
                "Fashion-MNIST was not measured: give its folder with --fashion-mnist."
            )
            return
        work = Work(self.options.fashion_mnist)
        self.run(
            "The same on Fashion-MNIST", [convoy(work), self.pytorch_on(work)], True
        )

    def lenet5(self) -> None:
        work = replace(self.mnist, network="lenet5")
        self.run(
            "LeNet-5, one epoch of MNIST",
            [convoy(work), plain_onednn(work), self.best_pytorch(work, 6400)],
            True,
        )

    def six_conv(self) -> None:
        if not self.options.cifar10:
            self.notes.append(
                "Six convolutions were not measured: give pictures with --cifar10."
            )
            return
        folder = self.scratch / "cifar10"
        images = write_idx_set(self.options.cifar10, folder, 32, 5000)
        work = Work(folder, network="six-conv", images=images)
        title = f"Six convolutions, {images:,} CIFAR-10 images"
        self.run(
            title,
            [convoy(work), plain_onednn(work), self.best_pytorch(work, 320)],
            True,
        )

    def resnet(self) -> None:
        work = replace(self.mnist, network="resnet", images=5120)
        self.run(
            "The residual network, 5,120 MNIST images",
            [convoy(work), plain_onednn(work), self.best_pytorch(work, 640)],
            True,
        )

    def predict(self) -> None:
        work = replace(self.mnist, task="predict", images=10000)
        self.run(
            "Predicting 10,000 images",
            [convoy(work), self.best_pytorch(work, 5120, (64, 256))],
            True,
        )

    def predict_one(self) -> None:
        work = replace(self.mnist, task="predict-one", images=5000, batch=1)
        peers = [
            Entry("ONNX Runtime", "onnxruntime", "-", replace(work, threads=count))
            for count in sorted({1, CORES})
        ]
        self.run("Predicting one image", [convoy(work), fastest(peers, 2000)], True)

    def photograph_works(self, task: str, images: int) -> list[Work]:
        if not self.options.photographs:
            self.notes.append(
                f"`{task}` on photographs was not measured: give --photographs."
            )
            return []
        folder = self.scratch / "photographs"
        images = write_idx_set(self.options.photographs / "train", folder, 224, images)
        batch = 1 if task == "predict-one" else 32
        return [
            Work(folder, task, name, images, batch) for name in self.options.networks
        ]

    def photographs_train(self) -> None:
        for work in self.photograph_works("train", 64):
            pytorch = self.best_pytorch(work, 32)
            self.run(
                f"`{work.network}`, training on {work.images} photographs",
                [convoy(work), plain_onednn(work), pytorch],
                True,
            )

    def photographs_predict(self) -> None:
        for work in self.photograph_works("predict", 128):
            self.run(
                f"`{work.network}`, predicting {work.images} photographs",
                [convoy(work), plain_onednn(work), *engines(work)],
                True,
            )

    def photographs_one(self) -> None:
        for work in self.photograph_works("predict-one", 64):
            self.run(
                f"`{work.network}`, one photograph", [convoy(work), *engines(work)]
            )

    def bfloat16(self) -> None:
        for work in self.photograph_works("train", 64):
            set_ups = ["bfloat16"] + ["compiled bfloat16"] * self.options.compile_large
            peers = [Entry("PyTorch", "pytorch", set_up, work) for set_up in set_ups]
            self.run(
                f"`{work.network}`, training on {work.images} photographs in bfloat16",
                [Entry("Convoy", "convoy", "bfloat16", work), fastest(peers, 32)],
            )
        for work in self.photograph_works("predict", 128):
            self.run(
                f"`{work.network}`, predicting {work.images} photographs in bfloat16",
                [
                    Entry("Convoy", "convoy", "bfloat16", work),
                    Entry("OpenVINO", "openvino", "bf16", work),
                ],
            )

    def transfer(self) -> None:
        if not self.options.photographs:
            self.notes.append("`--pretrained` was not measured: give --photographs.")
            return
        work = Work(self.options.photographs, "transfer", "mobilenetv3_large", batch=32)
        self.run(
            "`--pretrained`, from files to a saved model",
            [convoy(work), Entry("timm", "timm", "-", work)],
        )

    def memory(self) -> None:
        def peak(work: Work, threads: int) -> float:
            entry = convoy(replace(work, network="resnet18", threads=threads))
            return race([entry], 1)[0].peak_mib

        for task in ("train", "predict"):
            for work in self.photograph_works(task, 32)[:1]:
                two, eight = peak(work, 2), peak(work, 8)
                self.notes.append(
                    f"To {task} `resnet18` on 32 photographs, Convoy peaks at {two:.0f} MiB "
                    f"with two threads, and at {eight:.0f} MiB with eight."
                )

    def batches(self) -> None:
        for batch in (1, 4, 16, 256, 1024):
            work = replace(self.mnist, batch=batch, images=min(1024 * batch, 5120))
            self.run(
                f"{work.images:,} images in batches of {batch}",
                [convoy(work), plain_onednn(work)],
            )

    def threads(self) -> None:
        whole = replace(self.mnist, images=25600, threads=2)
        half = replace(whole, images=12800, threads=1)
        entries = [
            convoy(whole),
            Entry(
                "Two one-thread runs side by side, half each", "convoy", "auto", half, 2
            ),
            Entry("Two such runs at once", "convoy", "auto", whole, 2),
        ]
        self.run("25,600 images on two threads", entries)

    def ranks(self) -> None:
        if not CONVOY.parents[1].joinpath("lib/convoy-mpi.so").exists():
            self.notes.append("Ranks were not measured: install Open MPI.")
            return
        for network, images in (("reference", 60000), ("resnet", 3200)):
            work = replace(self.mnist, network=network, images=images)
            results = race_ranks(work, self.options.rounds, self.scratch / "run.json")
            self.rows.append(
                Row(f"`{network}`, {images:,} images on two threads", results)
            )
        self.notes.append(describe_exchanges())

    def growth(self) -> None:
        tenth = replace(self.mnist, images=6000)
        small, large = self.run(
            "6,000 images",
            [convoy(tenth), replace(convoy(self.mnist), name="60,000 images")],
        )
        self.notes.append(
            f"Ten times the data takes peak memory from {small.peak_mib:.0f} to {large.peak_mib:.0f} MiB."
        )

    def whole_run(self) -> None:
        record = self.scratch / "run.json"
        command = [
            str(CONVOY.with_name("mnist_train")),
            "--device",
            "cpu",
            "--data",
            str(self.mnist.data),
            "--json",
            str(record),
        ]
        # Through GNU time: a child of this process would report this process's own peak.
        peak = self.scratch / "peak"
        subprocess.run(
            ["time", "-f", "%M", "-o", str(peak), *command],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        run = json.loads(record.read_text())
        self.notes.append(
            f"`mnist_train` takes its first step after {run['setup_seconds']:.2f} s, peaks at "
            f"{int(peak.read_text()) / 1024:.0f} MiB, and ends five epochs at "
            f"{run['epochs'][-1]['test_accuracy']:.2%} test accuracy."
        )


PARTS: dict[str, Callable[[Comparison], None]] = {
    part.__name__.replace("_", "-"): part
    for part in (
        Comparison.reference,
        Comparison.fashion,
        Comparison.lenet5,
        Comparison.six_conv,
        Comparison.resnet,
        Comparison.predict,
        Comparison.predict_one,
        Comparison.photographs_train,
        Comparison.photographs_predict,
        Comparison.photographs_one,
        Comparison.bfloat16,
        Comparison.transfer,
        Comparison.memory,
        Comparison.batches,
        Comparison.threads,
        Comparison.ranks,
        Comparison.growth,
        Comparison.whole_run,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="bench/compare", description="Times Convoy beside its peers."
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=PARTS,
        default=list(PARTS),
        metavar="PART",
        help=", ".join(PARTS),
    )
    parser.add_argument(
        "--rounds", type=int, choices=range(1, 100), default=5, metavar="N"
    )
    parser.add_argument("--mnist", type=Path, help="a folder [found or downloaded]")
    parser.add_argument(
        "--fashion-mnist", type=Path, default=Path("/usr/share/datasets/fashion-mnist")
    )
    parser.add_argument(
        "--cifar10", type=Path, help="a folder with a folder of pictures for each class"
    )
    parser.add_argument(
        "--photographs",
        type=Path,
        help="a folder with train/ and test/, each with a folder of pictures for each class",
    )
    parser.add_argument(
        "--networks",
        nargs="+",
        choices=PRETRAINED,
        default=PRETRAINED,
        metavar="NAME",
        help="for the photographs [all four]",
    )
    parser.add_argument(
        "--compile-large",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="try torch.compile on those too, which takes minutes for each",
    )
    parser.add_argument(
        "--page",
        type=Path,
        default=CONVOY.parents[1] / "benchmarks.md",
        help="the chart goes beside it [build/benchmarks.md]",
    )
    options = parser.parse_args()
    for flag, folder in (
        ("--cifar10", options.cifar10),
        ("--photographs", options.photographs),
        ("--mnist", options.mnist),
        ("--page", options.page.parent),
    ):
        if folder and not folder.is_dir():
            parser.error(f"{flag}: there is no folder '{folder}'")
    if not options.mnist:
        found = subprocess.check_output([CONVOY.with_name("convoy"), "fetch", "mnist"])
        options.mnist = Path(os.fsdecode(found).rstrip("\n"))

    with tempfile.TemporaryDirectory() as scratch:
        comparison = Comparison(options, Path(scratch))
        if options.photographs and not options.compile_large:
            comparison.notes.append("`torch.compile` was not tried on the photographs.")
        for name in options.only:
            PARTS[name](comparison)
            write_page(comparison.rows, comparison.notes, options.page)
    print(*comparison.notes, f"Wrote {options.page}", sep="\n")


if __name__ == "__main__":
    main()
