"""Trains tiny models in Keras and records them in keras_steps.json, for keras_steps_test.cpp.

Needs tensorflow and keras, and torch for the one schedule that Keras lacks.
"""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import numpy as np
import torch
from keras import layers, losses, optimizers

SAMPLES, BATCH, SEED = 10, 6, 1
SHAPE = [5, 4, 2]
Spec = dict[str, Any]


def draw(index: int, place: int, node: int, step: int) -> int:
    """Convoy's random bits, as docs/backends.md defines them."""
    words, key = [index // 4, place, 2 << 24 | node, step], [SEED, 0]
    for _ in range(10):
        high_0, low_0 = divmod(0xD2511F53 * words[0], 2**32)
        high_2, low_2 = divmod(0xCD9E8D57 * words[2], 2**32)
        words = [high_2 ^ words[1] ^ key[0], low_2, high_0 ^ words[3] ^ key[1], low_0]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return words[index % 4]


def draws_for(node: int) -> Callable[[int, int], Any]:
    """Each call gives the next step's draws, a row for each sample."""
    steps = itertools.count()

    def next_draws(samples: int, count: int) -> Any:
        step = next(steps)
        rows = [
            [draw(n, at, node, step) for n in range(count)] for at in range(samples)
        ]
        return np.array(rows, dtype=np.int64)

    return next_draws


def random_layer(kind: str, options: Spec, node: int) -> Any:
    """Keras's own layer, given Convoy's draws in place of its own."""
    next_draws = draws_for(node)

    def uniform(shape: Any, **_: Any) -> Any:
        shape = np.array(shape)
        bits = next_draws(shape[0], shape[1:].prod())
        return keras.ops.cast(((bits >> 8) / 2**24).reshape(shape), "float32")

    def transformation(images: Any, training: bool = True, **_: Any) -> Spec | None:
        if not training:
            return None
        bits = next_draws(len(images), 2)
        if kind == "RandomFlip":
            flips = bits[:, int(options["vertical"])] >> 31 == 1
            return {"flips": flips.reshape(-1, 1, 1, 1), "input_shape": images.shape}
        most = np.array(options["pixels"])
        down_right = (bits * (2 * most + 1) >> 32) - most
        moves = keras.ops.cast(down_right[:, ::-1].copy(), "float32")
        return {"translations": moves, "input_shape": images.shape}

    if kind == "Dropout":
        mask = (None, 1, 1, 1) if "whole_samples" in options else None
        layer = layers.Dropout(options["rate"], mask)
        source = "tensorflow.python.ops.stateless_random_ops.stateless_random_uniform"
        layer.call = mock.patch(source, uniform)(layer.call)
        return layer
    if kind == "RandomFlip":
        layer = layers.RandomFlip("vertical" if options["vertical"] else "horizontal")
    else:
        fill = "constant" if "fill" in options else "reflect"
        layer = layers.RandomTranslation(0.5, 0.5, fill, "nearest")
    layer.get_random_transformation = transformation
    return layer


def keras_layer(spec: Spec, node: int) -> Any:
    kind = spec["kind"]
    renamed = {
        "kernel": "kernel_size",
        "stride": "strides",
        "size": "pool_size",
        "shape": "target_shape",
    }
    options = {
        renamed.get(k, k): v for k, v in spec.items() if k not in ("kind", "inputs")
    }
    if "l2" in options:
        options["kernel_regularizer"] = keras.regularizers.L2(options.pop("l2"))
    if kind in ("Dropout", "RandomFlip", "RandomShift"):
        return random_layer(kind, options, node)
    if kind in ("Sigmoid", "SiLU", "Tanh"):
        return layers.Activation(kind.lower())
    if kind == "Rescaling":
        return layers.Rescaling(**{k: np.float32(v) for k, v in options.items()})
    kind = {"BatchNorm": "BatchNormalization"}.get(
        kind, kind.replace("Pool", "Pooling")
    )
    return getattr(layers, kind)(**options)


def layer(kind: str, **options: Any) -> Spec:
    return {"kind": kind, **options}


def one_cycle() -> Any:
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.1)
    cycle = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 0.1, 10, cycle_momentum=False
    )
    rates = []
    for _ in range(10):
        rates.append(cycle.get_last_lr()[0])
        optimizer.step()
        cycle.step()
    return optimizers.schedules.PiecewiseConstantDecay(list(range(9)), rates)


@dataclass
class Case:
    """`name` picks the same settings in keras_steps_test.cpp."""

    name: str
    body: list[Spec] = field(default_factory=list)
    optimizer: Any = field(default_factory=lambda: optimizers.SGD(0.1))
    loss: Any = field(default_factory=losses.CategoricalCrossentropy)
    last: Spec = field(
        default_factory=lambda: layer("Dense", units=3, activation="softmax")
    )
    frozen: tuple[str, ...] = ()
    fit: Spec = field(default_factory=dict)


def cases() -> list[Case]:
    conv = layer("Conv2D", filters=2, kernel=2, padding="same", name="conv")
    unbiased = {**conv, "use_bias": False}
    schedules = optimizers.schedules
    stopping = keras.callbacks.EarlyStopping(
        min_delta=0.01, patience=2, restore_best_weights=True
    )
    one_output = layer("Dense", units=1, activation="sigmoid")
    return [
        Case(
            "BatchNorm",
            [
                unbiased,
                layer("BatchNorm", momentum=0.99),
                layer("ReLU"),
                layer("Flatten"),
                layer("BatchNorm", momentum=0.5, epsilon=0.1),
            ],
        ),
        Case(
            "frozen", [conv, layer("BatchNorm", name="norm")], frozen=("conv", "norm")
        ),
        Case(
            "AveragePool2D",
            [
                conv,
                layer("AveragePool2D", size=3, stride=2, padding="same"),
                layer("AveragePool2D", size=2),
            ],
        ),
        Case("GlobalAveragePool2D", [conv, layer("GlobalAveragePool2D")]),
        Case(
            "DepthwiseConv2D",
            [
                conv,
                layer(
                    "DepthwiseConv2D",
                    kernel=[2, 3],
                    stride=2,
                    padding="same",
                    depth_multiplier=2,
                ),
            ],
        ),
        Case(
            "Add",
            [conv, layer("ReLU", name="relu"), layer("Add", inputs=["relu", "input"])],
        ),
        Case(
            "activations",
            [
                {**conv, "activation": "leaky_relu"},
                layer("Tanh"),
                layer("LeakyReLU"),
                layer("Sigmoid"),
            ],
        ),
        Case("SiLU", [{**conv, "activation": "silu"}, layer("SiLU")]),
        *(
            Case(
                name,
                [layer("Rescaling", scale=30, offset=-9), {**conv, "activation": name}],
            )
            for name in ("relu6", "hard_sigmoid", "hard_swish")
        ),
        Case(
            "ZeroPadding2D and Rescaling",
            [
                conv,
                layer("Rescaling", scale=[2, -1], offset=[0.5, -0.25]),
                layer("ZeroPadding2D", padding=[[0, 1], [2, 1]]),
                layer("MaxPool2D", size=3, stride=2),
            ],
        ),
        Case(
            "Multiply",
            [
                conv,
                layer("GlobalAveragePool2D", name="factors"),
                layer("Multiply", inputs=["input", "factors"], name="scaled"),
                layer("Multiply", inputs=["scaled", "conv"]),
            ],
        ),
        Case("Dropout", [conv, layer("Dropout", rate=0.3)]),
        Case(
            "stochastic depth", [conv, layer("Dropout", rate=0.3, whole_samples=True)]
        ),
        Case("Reshape", [layer("Reshape", shape=[2, -1, 4]), conv]),
        Case(
            "L2",
            [{**conv, "l2": 0.5}, {**conv, "name": "next", "l2": 0.3}],
            optimizers.SGD(0.1, global_clipnorm=0.5),
            last=layer("Dense", units=3, activation="softmax", l2=0.05),
            frozen=("conv",),
        ),
        Case(
            "probabilities",
            loss=losses.CategoricalCrossentropy(label_smoothing=0.2),
            fit={"class_weight": {0: 0.5, 1: 1, 2: 3}},
        ),
        Case("RMSprop", optimizer=optimizers.RMSprop(0.01, epsilon=0.001)),
        Case(
            "RMSprop with momentum",
            optimizer=optimizers.RMSprop(0.01, 0.8, 0.5, 0.001, weight_decay=0.1),
        ),
        Case(
            "RandomShift",
            [
                layer("RandomShift", pixels=[2, 1]),
                layer("RandomShift", pixels=[1, 2], fill="zeros"),
            ],
        ),
        Case(
            "RandomFlip",
            [
                layer("RandomFlip", vertical=False),
                layer("RandomFlip", horizontal=False, vertical=True),
            ],
        ),
        Case(
            "label smoothing", loss=losses.CategoricalCrossentropy(label_smoothing=0.2)
        ),
        Case("class weights", fit={"class_weight": {0: 0.5, 1: 1, 2: 3}}),
        Case(
            "binary",
            loss=losses.BinaryCrossentropy(label_smoothing=0.1),
            last={**one_output, "units": 3},
        ),
        Case(
            "weighted binary",
            loss=losses.BinaryCrossentropy(),
            last=one_output,
            fit={"class_weight": {0: 0.3, 1: 2}},
        ),
        Case(
            "squared error",
            optimizer=optimizers.SGD(),
            loss=losses.MeanSquaredError(),
            last=layer("Dense", units=2),
        ),
        Case("momentum", optimizer=optimizers.SGD(0.1, 0.9)),
        Case("Nesterov", optimizer=optimizers.SGD(0.1, 0.9, True, weight_decay=0.1)),
        Case("AdamW", optimizer=optimizers.AdamW(0.1)),
        Case("clip value", optimizer=optimizers.SGD(0.1, clipvalue=0.05)),
        Case("clip norm", optimizer=optimizers.SGD(0.1, clipnorm=0.3)),
        Case(
            "clip global norm",
            optimizer=optimizers.Adam(0.1, epsilon=0.01, global_clipnorm=0.3),
        ),
        Case(
            "step decay",
            optimizer=optimizers.SGD(
                schedules.ExponentialDecay(0.1, 3, 0.5, staircase=True)
            ),
        ),
        Case(
            "cosine",
            optimizer=optimizers.SGD(
                schedules.CosineDecay(0.0, 7, 0.1, warmup_target=0.1, warmup_steps=3)
            ),
            fit={"epochs": 5},
        ),
        Case("one cycle", optimizer=optimizers.SGD(one_cycle()), fit={"epochs": 5}),
        Case(
            "early stopping",
            fit={"epochs": 20, "validation_split": 0.25, "callbacks": [stopping]},
        ),
    ]


def numbers(values: Any) -> list[float]:
    return [float(f"{value:.7g}") for value in np.ravel(values)]


def record(case: Case) -> Spec:
    specs = [*case.body, layer("Flatten"), case.last]
    values = {"input": keras.Input(SHAPE)}
    x = values["input"]
    # Each layer before a random one is one node of Convoy's graph.
    for node, spec in enumerate(specs, 1):
        inputs = [values[name] for name in spec.get("inputs", [])] or x
        x = values[spec.get("name", "")] = keras_layer(spec, node)(inputs)
    model = keras.Model(values["input"], x)
    weights = [weight for part in model.layers for weight in part.weights]
    for name in case.frozen:
        model.get_layer(name).trainable = False

    random = np.random.default_rng(SEED)
    for weight in weights:
        low = 50 if weight.name in ("gamma", "moving_variance") else -30
        weight.assign(random.integers(low, low + 61, weight.shape) / 100)
    pixels = random.integers(0, 256, (SAMPLES, *SHAPE))
    images = (pixels / 255).astype("float32")
    outputs = x.shape[1]
    labels: Any
    targets: Any
    if isinstance(case.loss, losses.CategoricalCrossentropy):
        labels = random.integers(0, outputs, SAMPLES)
        targets, metric = np.eye(outputs)[labels], "categorical_accuracy"
        if case.name == "probabilities":
            labels = targets = 0.75 * targets + 0.25 * np.roll(targets, 1, axis=0)
    elif isinstance(case.loss, losses.BinaryCrossentropy):
        labels = targets = random.integers(0, 2, (SAMPLES, outputs))
        metric = "binary_accuracy"
    else:
        labels = targets = random.integers(-9, 10, (SAMPLES, outputs)) / 4
        metric = ""

    def flat_weights() -> list[float]:
        return numbers(np.concatenate([np.ravel(weight) for weight in weights]))

    initial = flat_weights()
    model.compile(
        case.optimizer, case.loss, metrics=[metric] if metric else [], run_eagerly=True
    )
    settings = {"epochs": 3, **case.fit}
    history = model.fit(
        images, targets, BATCH, shuffle=False, verbose=0, **settings
    ).history
    return {
        "name": case.name,
        "architecture": {"input_shape": SHAPE, "layers": specs},
        "pixels": pixels.ravel().tolist(),
        "labels": numbers(labels),
        "initial": initial,
        "epochs": settings["epochs"],
        "losses": numbers(history["loss"]),
        "accuracies": numbers(history.get(metric, [0] * len(history["loss"]))),
        "final": flat_weights(),
        "evaluated": numbers(model.evaluate(images, targets, verbose=0))[0],
        "predicted": numbers(model(images, training=False)),
    }


if __name__ == "__main__":
    lines = [json.dumps(record(case), separators=(",", ":")) for case in cases()]
    Path(__file__).with_name("keras_steps.json").write_text(
        f'{{"keras":"{keras.__version__}","cases":[\n' + ",\n".join(lines) + "\n]}\n"
    )
