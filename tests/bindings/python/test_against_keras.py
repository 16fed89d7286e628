"""The same scripts on Convoy and on Keras itself. `tools/release_check python` runs this."""

from __future__ import annotations

from typing import Any

import convoy
import numpy as np
import pytest

keras = pytest.importorskip(
    "keras", reason="needs Keras, as in tools/release_check python"
)

STEPS, BATCH = 10, 16
RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(0, 4, STEPS * BATCH)
PIXELS = RANDOM.integers(0, 200, (len(LABELS), 16, 16, 3), dtype=np.uint8)
PIXELS[np.arange(len(LABELS)), 3 * LABELS] = 255
Script = tuple[Any, Any, Any, dict[str, Any]]  # The model, x, y, and more for fit.


def simple_convnet(k: Any) -> Script:
    layers = k.layers
    model = k.Sequential([k.Input((16, 16, 3))])
    for filters in (8, 16):
        model.add(layers.Conv2D(filters, kernel_size=(3, 3), activation="relu"))
        model.add(layers.MaxPooling2D(pool_size=(2, 2)))
    model.add(layers.Flatten())
    model.add(layers.Dense(4, activation="softmax"))
    model.compile(
        loss="categorical_crossentropy", optimizer="adam", metrics=["accuracy"]
    )
    return model, PIXELS / 255, k.utils.to_categorical(LABELS, 4), {}


def two_classes(k: Any) -> Script:
    layers = k.layers
    model = k.Sequential(
        [
            layers.Rescaling(1 / 255, input_shape=(16, 16, 3)),
            layers.Conv2D(8, 3, padding="same", activation="relu"),
            layers.AveragePooling2D(2),
            layers.Flatten(),
            layers.Dense(16, activation="tanh"),
            layers.Dense(1, activation="sigmoid"),
        ]
    )
    model.compile(loss="binary_crossentropy", metrics=["acc"])
    return model, PIXELS, LABELS % 2, {"class_weight": {0: 0.5, 1: 2.0}}


def residual_with_penalties(k: Any) -> Script:
    layers = k.layers

    def block(x: Any, strides: int = 1, size: int = 3) -> Any:
        options = {
            "kernel_initializer": "he_normal",
            "kernel_regularizer": k.regularizers.l2(0.01),
        }
        return layers.BatchNormalization()(
            layers.Conv2D(8, size, strides, "same", **options)(x)
        )

    inputs = k.Input((16, 16, 3))
    x = layers.Activation("relu")(block(inputs))
    x = layers.add([block(x, 2, 1), block(layers.ReLU()(block(x, 2)))])
    outputs = layers.Dense(4)(layers.GlobalAveragePooling2D()(layers.ReLU()(x)))
    model = k.Model(inputs, outputs)
    loss = k.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(
        k.optimizers.SGD(0.05, momentum=0.9, nesterov=True), loss, metrics=["accuracy"]
    )
    return model, PIXELS / 255, LABELS, {}


def small_xception(k: Any) -> Script:
    layers = k.layers
    inputs = k.Input((16, 16, 3))
    x = layers.Conv2D(8, 3, strides=2)(layers.ZeroPadding2D(1)(inputs / 127.5 - 1))
    y = layers.SeparableConv2D(
        8, 3, padding="same", depth_multiplier=2, use_bias=False
    )(x)
    y = layers.LeakyReLU(0.1)(layers.BatchNormalization(momentum=0.8)(y))
    gates = layers.Dense(8, "sigmoid")(layers.GlobalMaxPooling2D()(y))
    x = x + layers.multiply([y, layers.Reshape((1, 1, 8))(gates)])
    model = k.Model(inputs, layers.Softmax()(layers.Dense(4)(layers.Flatten()(x))))
    optimizer = k.optimizers.RMSprop(5e-4, momentum=0.5, clipnorm=0.5, weight_decay=0.1)
    loss = k.losses.CategoricalCrossentropy(label_smoothing=0.1)
    model.compile(optimizer, loss, metrics=[k.metrics.CategoricalAccuracy(name="hits")])
    return model, PIXELS.astype("float32"), k.utils.to_categorical(LABELS), {}


def regression_on_a_frozen_base(k: Any) -> Script:
    layers = k.layers
    normalization = layers.Normalization()
    normalization.adapt(PIXELS.astype("float32"))
    inner = [layers.DepthwiseConv2D(3, activation="swish"), layers.BatchNormalization()]
    base = k.Sequential([k.Input((16, 16, 3)), normalization, *inner])
    base.trainable = False
    model = k.Sequential(
        [base, layers.Flatten(), layers.Dense(8, "relu"), layers.Dense(1)]
    )
    model.compile(k.optimizers.AdamW(0.002, 0.05), "mse")
    return model, PIXELS, LABELS / 3, {}


def follow(k: Any, script: Script) -> tuple[list[float], dict[str, list[float]]]:
    model, x, y, more = script
    losses: list[float] = []

    def note(batch: int, logs: Any) -> None:
        losses.append(float(logs["loss"]))

    hooks = [k.callbacks.LambdaCallback(on_train_batch_end=note)]
    options = {
        "validation_data": (x[:40], y[:40]),
        "shuffle": False,
        "verbose": 0,
        **more,
    }
    return losses, model.fit(x, y, BATCH, callbacks=hooks, **options).history


@pytest.mark.parametrize(
    "write",
    [
        simple_convnet,
        two_classes,
        residual_with_penalties,
        small_xception,
        regression_on_a_frozen_base,
    ],
)
def test_a_script_follows_keras_for_ten_steps(write: Any) -> None:
    keras.utils.set_random_seed(1)
    theirs, ours = write(keras), write(convoy.keras)
    ours[0].set_weights(theirs[0].get_weights())
    assert ours[0].count_params() == theirs[0].count_params()
    assert len(ours[0].trainable_weights) == len(theirs[0].trainable_weights)
    expected_losses, expected = follow(keras, theirs)
    losses, history = follow(convoy.keras, ours)
    print(
        f"{write.__name__}: {np.abs(np.divide(losses, expected_losses) - 1).max():.1e}"
    )
    assert len(losses) == STEPS
    assert losses == pytest.approx(expected_losses, rel=1e-4)
    assert history == {
        key: pytest.approx(value, rel=1e-4) for key, value in expected.items()
    }
    expect_same_outputs(ours[0].to_keras(), ours[0], ours[1][:4])


def expect_same_outputs(model: Any, other: Any, x: Any) -> float:
    """Within 1e-4 of the range that each output has over the samples."""
    expected = np.asarray(model(x.astype("float32")))
    spread = np.ptp(expected, axis=0).max()
    error = float(
        np.abs(np.asarray(other(x.astype("float32"))) - expected).max() / spread
    )
    assert error < 1e-4
    return error


def settle_statistics(model: Any, x: Any) -> None:
    """With their first statistics, these networks give every image the same output."""
    norms = [
        each
        for each in model.layers
        if isinstance(each, keras.layers.BatchNormalization)
    ]
    for norm in norms:
        norm.momentum = 0.0
        norm.beta.assign(RANDOM.uniform(0.5, 1, norm.beta.shape))
        norm.gamma.assign(RANDOM.uniform(0.2, 0.6, norm.gamma.shape))
    model(x, training=True)


@pytest.mark.parametrize(
    "name",
    [
        "ResNet50",
        "ResNet50V2",
        "MobileNet",
        "MobileNetV2",
        "MobileNetV3Small",
        "EfficientNetB0",
        "EfficientNetV2B0",
    ],
)
def test_an_application_goes_there_and_back(name: str) -> None:
    keras.utils.set_random_seed(1)
    theirs = getattr(keras.applications, name)(
        weights=None, input_shape=(48, 48, 3), classes=10
    )
    x = PIXELS[:8].repeat(3, axis=1).repeat(3, axis=2).astype("float32")
    settle_statistics(theirs, x)
    ours = convoy.from_keras(theirs)
    assert ours.count_params() == theirs.count_params()
    there, back = (
        expect_same_outputs(theirs, other, x) for other in (ours, ours.to_keras())
    )
    print(f"{name}: {there:.1e} in Convoy, and {back:.1e} back in Keras")


def test_a_nested_base_of_any_size_is_converted_trained_and_saved() -> None:
    base = keras.applications.MobileNet(weights=None, include_top=False, alpha=0.25)
    x = PIXELS[:8].repeat(2, axis=1).repeat(2, axis=2).astype("float32")
    settle_statistics(base, x)
    base.trainable = False
    with pytest.raises(convoy.Unsupported, match="input_shape"):
        convoy.from_keras(base)
    expect_same_outputs(base, convoy.from_keras(base, (32, 32, 3)), x)

    inputs = keras.Input((32, 32, 3))
    features = keras.layers.GlobalAveragePooling2D()(base(inputs, training=False))
    ours = convoy.from_keras(
        keras.Model(inputs, keras.layers.Dense(4, "softmax")(features))
    )
    ours.compile("adam", "sparse_categorical_crossentropy")
    ours.fit(x, LABELS[:8], epochs=3, verbose=0)
    ours.save("model")
    back = convoy.keras.models.load_model("model").to_keras()
    assert len(back.trainable_weights) == 2
    assert all(map(np.array_equal, back.layers[1].get_weights(), base.get_weights()))
    expect_same_outputs(back, ours, x)
    expect_same_outputs(convoy.load("model").to_keras(), ours, x)


def test_what_cannot_be_converted_is_named() -> None:
    layers = keras.layers

    class Dense(keras.layers.Dense):  # type: ignore[misc,name-defined]
        def call(self, inputs: Any) -> Any:
            return -inputs

    for words, layer in {
        "Lambda": layers.Lambda(lambda x: x),
        "'wide'.*dilation_rate": layers.Conv2D(1, 2, dilation_rate=2, name="wide"),
        "scale=False": layers.BatchNormalization(scale=False),
        "gelu": layers.Activation("gelu"),
        "mixed_float16": layers.Conv2D(1, 1, dtype="mixed_float16"),
        "'mine'": Dense(1, name="mine"),
    }.items():
        with pytest.raises(convoy.Unsupported, match=words):
            convoy.from_keras(keras.Sequential([keras.Input((4, 4, 1)), layer]))

    first = keras.Input((2,), dtype="uint8")
    with pytest.raises(convoy.Unsupported, match="uint8"):
        convoy.from_keras(keras.Model(first, layers.Rescaling(2)(first)))
    partly_frozen = keras.Sequential([keras.Input((2,)), layers.Dense(2, name="part")])
    partly_frozen.layers[0].kernel.trainable = False
    with pytest.raises(convoy.Unsupported, match="'part' has a weight that is frozen"):
        convoy.from_keras(partly_frozen)


def test_a_layer_that_a_sequential_uses_twice_is_not_lost() -> None:
    twice, dense = keras.layers.ReLU(name="twice"), keras.layers.Dense
    theirs = keras.Sequential([keras.Input((2,)), twice, dense(2), twice])
    with pytest.raises(convoy.Unsupported, match="'twice' is used twice"):
        convoy.from_keras(theirs)


def test_a_model_without_weights_may_be_called_twice() -> None:
    twice = keras.Sequential([keras.Input((2,)), keras.layers.Rescaling(2, -1)])
    first = keras.Input((2,))
    theirs = keras.Model(first, twice(keras.layers.Dense(2)(twice(first))))
    x = np.array([[3, 5], [1, -2]], "float32")
    assert np.allclose(convoy.from_keras(theirs)(x), theirs(x), atol=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_a_graph_with_a_shared_layer_has_the_order_of_weights_of_keras(
    seed: int,
) -> None:
    def names(k: Any) -> list[str]:
        random, shared = np.random.default_rng(seed), k.layers.ReLU()
        tensors = [k.Input((2,))]
        for number in range(8):
            x = k.layers.Dense(2, name=f"d{number}")(
                tensors[random.integers(number + 1)]
            )
            tensors.append(shared(x) if random.random() < 0.5 else x)
        model = k.Model(tensors[0], k.layers.Add()(tensors[:2:-1]))
        return [layer.name for layer in model.layers if layer.weights]

    assert names(convoy.keras) == names(keras)


def test_a_rescaling_by_an_array_is_converted() -> None:
    theirs = keras.Sequential(
        [keras.Input((2,)), keras.layers.Rescaling(np.array([2.0, 3]))]
    )
    assert convoy.from_keras(theirs)([[1, 1]]).tolist() == [[2, 3]]


def test_a_frozen_model_stays_frozen_around_a_trainable_layer() -> None:
    theirs = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)])
    theirs.trainable = False
    theirs.layers[-1].trainable = True
    ours = convoy.from_keras(theirs)
    for model in (theirs, ours, ours.to_keras()):
        assert (len(model.trainable_weights), model.layers[-1].trainable) == (0, True)
