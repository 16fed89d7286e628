"""Times an epoch of the founding script on Convoy and on Keras, beside mnist_train's.

Usage: python_epoch.py MNIST_TRAIN [--rounds N], with a Python that has Convoy's wheel,
Keras and TensorFlow. All three run on the CPU, in turns. Run nothing else meanwhile.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SCRIPT = Path(__file__).parents[1] / "docs/examples/mnist.py"
BATCH = 64


def time_script(module: str) -> float:
    """A call of `fit`, once a first call has done any tracing."""
    setup = SCRIPT.read_text().partition("start = time.time()")[0]
    # The data come from Convoy either way, since Keras would download its own.
    imports = f"from convoy.keras import datasets; from {module} import layers, models"
    setup = setup.replace("from convoy.keras import datasets, layers, models", imports)
    names: dict[str, Any] = {}
    exec(setup, names)  # noqa: S102
    model, images, labels = names["model"], names["images"], names["labels"]
    few = 2 * BATCH + len(labels) % BATCH
    model.fit(images[:few], labels[:few], batch_size=BATCH, verbose=0)
    # Keras's clock stops at its last batch: at times its `fit` returns many seconds after that.
    ends: list[float] = []
    clock = importlib.import_module(module).callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: ends.append(time.perf_counter())
    )
    callbacks = [clock] if module == "keras" else []
    start = time.perf_counter()
    model.fit(images, labels, batch_size=BATCH, verbose=0, callbacks=callbacks)
    return (ends[-1] if ends else time.perf_counter()) - start


def output_of(*command: str) -> str:
    variables = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        command, env=variables, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def time_program(program: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, "run.json")
        output_of(program, "--device", "cpu", "--epochs", "1", "--json", str(record))
        return float(json.loads(record.read_text())["epochs"][0]["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist_train")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.only:
        print(time_script(given.only))
        return

    importing = "import time; t = time.perf_counter(); import convoy; print(time.perf_counter() - t)"
    seconds: dict[str, list[float]] = {}
    for _ in range(given.rounds):
        found = {"mnist_train": time_program(given.mnist_train)}
        for module in ("convoy.keras", "keras"):
            found[module] = float(
                output_of(sys.executable, __file__, "", "--only", module)
            )
        found["import convoy"] = float(output_of(sys.executable, "-c", importing))
        for name, value in found.items():
            seconds.setdefault(name, []).append(value)
    median = {name: statistics.median(values) for name, values in seconds.items()}
    for name, values in seconds.items():
        print(
            f"{name:<14}{median[name]:7.3f} s ({min(values):.3f} to {max(values):.3f})"
        )
    ours = median["convoy.keras"]
    print(f"An epoch takes {ours / median['mnist_train']:.2f} times mnist_train's,")
    print(f"and is {median['keras'] / ours:.1f} times as fast as Keras's.")


if __name__ == "__main__":
    main()
