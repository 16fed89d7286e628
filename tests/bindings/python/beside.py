"""Trains in Convoy and in another framework, in one process, in the order given.

Usage: beside.py convoy torch, or beside.py tensorflow convoy. tools/release_check runs this.
"""

import importlib
import sys

import numpy as np

X = np.random.default_rng(0).random((8, 40, 40, 16), np.float32)


def result_of(name: str) -> float:
    """Of a step through a convolution of the kind that each gives to its own oneDNN."""
    module = importlib.import_module(name)
    if name == "torch":
        module.manual_seed(0)
        layer = module.nn.Conv2d(16, 32, 5, 2)
        layer(module.from_numpy(X).permute(0, 3, 1, 2)).square().mean().backward()
        return float(layer.weight.grad.sum())
    keras, layers = module.keras, module.keras.layers
    keras.utils.set_random_seed(0)
    body = [
        layers.Conv2D(16, 1),
        layers.Conv2D(32, 5, 2),
        layers.Flatten(),
        layers.Dense(1),
    ]
    model = keras.Sequential(body)
    model.compile("sgd", "mse")
    return float(model.fit(X, np.ones(len(X)), epochs=2, verbose=0).history["loss"][1])


if __name__ == "__main__":
    first, second = ({name: result_of(name) for name in sys.argv[1:]} for _ in range(2))
    assert np.allclose([*first.values()], [*second.values()], rtol=1e-4), (
        first,
        second,
    )
    print(first)
