"""Building models: shapes, weights, and all that is refused."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

import convoy
import numpy as np
import pytest
from convoy import keras
from convoy.keras import layers, losses, optimizers
from helpers import SPARSE, same_weights, scaled_bars, small_cnn


def alone(layer: Any, shape: tuple[int, ...] = (6, 5, 2)) -> Any:
    return keras.Sequential([keras.Input(shape), layer])


def test_a_sequential_grows_and_describes_itself() -> None:
    model = keras.Sequential(name="net")
    model.add(layers.Conv2D(32, (3, 3), activation="relu", input_shape=(28, 28, 1)))
    assert model.output_shape == (None, 26, 26, 32)
    model.add(layers.BatchNormalization())
    model.add(layers.Flatten())
    model.add(layers.Dense(7))
    assert model.pop().name == "dense"
    lines: list[str] = []
    model.summary(print_fn=lines.append)
    assert lines[3].split() == [
        "conv2d",
        "(Conv2D)",
        "(None,",
        "26,",
        "26,",
        "32)",
        "320",
    ]
    assert lines[-2:] == ["Trainable params: 384", "Non-trainable params: 64"]


def test_a_model_with_no_input_takes_it_from_the_data() -> None:
    model = keras.Sequential([layers.Flatten(), layers.Dense(2)])
    assert model.get_weights() == []
    assert model.predict(np.ones((3, 4, 5)), verbose=0).shape == (3, 2)
    assert model.input_shape == (None, 4, 5)


def test_shapes_are_inferred_as_they_turn_out() -> None:
    random = np.random.default_rng(3)
    for _ in range(25):
        size, stride = (int(n) for n in random.integers(1, 4, 2))
        window = size, stride, str(random.choice(["valid", "same"]))
        choices = [
            layers.Conv2D(3, *window),
            layers.SeparableConv2D(3, *window, depth_multiplier=2),
            layers.DepthwiseConv2D(*window, 2),
            layers.AveragePooling2D(*window),
            layers.ZeroPadding2D(((size, 0), (1, stride))),
            layers.GlobalMaxPooling2D(keepdims=size > 1),
            layers.Reshape((-1, size, 2)),
        ]
        model = alone(choices[random.integers(len(choices))])
        outputs = model.predict(random.random((2, 6, 5, 2)), verbose=0)
        assert (None, *outputs.shape[1:]) == model.output_shape


def test_layers_made_of_several_give_what_numpy_does() -> None:
    x = np.random.default_rng(0).normal(size=(3, 6, 5, 2)).astype("float32")
    separable = layers.SeparableConv2D(3, 1, activation=layers.LeakyReLU(0.1))
    model = alone(separable)
    depthwise, pointwise, _ = separable.get_weights()
    sums = (x * depthwise[0, 0, :, 0]) @ pointwise[0, 0]
    assert np.allclose(model(x), np.maximum(sums, sums / 10), atol=1e-6)
    assert np.array_equal(alone(layers.GlobalMaxPool2D())(x).numpy(), x.max((1, 2)))

    normalization = layers.Normalization()
    normalization.adapt(x)
    expected = (x - x.mean((0, 1, 2))) / x.std((0, 1, 2))
    assert np.allclose(alone(normalization)(x), expected, atol=1e-5)

    first = keras.Input((6, 5, 2))
    means = layers.GlobalAveragePooling2D(keepdims=True)(first)
    last = layers.add([first, 1 - first / 4, means * first])
    expected = x + 1 - x / 4 + x.mean((1, 2), keepdims=True) * x
    assert np.allclose(keras.Model(first, last)(x), expected, atol=1e-6)


def test_weights_come_in_the_order_of_keras() -> None:
    first = keras.Input((4,))
    short = layers.Dense(4, name="short")(first)
    long = layers.Dense(4, name="second")(layers.Dense(4, name="first")(first))
    model = keras.Model(first, layers.Add(name="sum")([short, long]))
    assert [layer.name for layer in model.layers[1:]] == [
        "first",
        "short",
        "second",
        "sum",
    ]


def test_initializers_and_seeds() -> None:
    def kernel(initializer: Any) -> Any:
        return alone(
            layers.Dense(100, kernel_initializer=initializer), (200,)
        ).get_weights()[0]

    assert kernel("he_normal").std() == pytest.approx(0.1, rel=0.03)
    assert not np.array_equal(kernel("he_normal"), kernel("he_normal"))
    assert np.array_equal(*(kernel(keras.initializers.HeUniform(seed=4)) for _ in "ab"))


def test_models_share_the_weights_of_their_layers() -> None:
    x, y = scaled_bars()
    model = small_cnn()
    features = keras.Model(model.input, model.layers[-2].output)
    before = features.predict(x, verbose=0)
    model.fit(x, y, verbose=0)
    after = features.predict(x, verbose=0)
    kernel, bias = model.layers[-1].get_weights()
    odds = np.exp(after @ kernel + bias)
    assert not np.array_equal(before, after)
    assert np.allclose(odds / odds.sum(1, keepdims=True), model(x), atol=1e-6)

    features.set_weights([0 * weight for weight in features.get_weights()])
    assert np.ptp(model.predict(x, verbose=0), axis=0).max() == 0


def test_a_wrong_weight_sets_none() -> None:
    model = small_cnn()
    before = model.get_weights()
    zeros = [0 * weight for weight in before]
    for last, words in ((np.zeros(4), "dense/bias"), (np.full(3, np.nan), "NaN")):
        with pytest.raises(convoy.InvalidArgument, match=words):
            model.set_weights([*zeros[:-1], last])
    assert same_weights(model.get_weights(), before)


def test_from_logits_after_a_softmax_warns_as_in_keras() -> None:
    model = small_cnn()
    expected = model.evaluate(*scaled_bars(), verbose=0)[0]
    with pytest.warns(UserWarning, match="from_logits"):
        model.compile(loss=losses.SparseCategoricalCrossentropy(from_logits=True))
    assert model.evaluate(*scaled_bars(), verbose=0) == expected


def test_layers_draw_their_seeds_from_python() -> None:
    def first_weights(seed: int) -> Any:
        random.seed(seed)
        return small_cnn().get_weights()

    assert same_weights(first_weights(5), first_weights(5))
    assert not same_weights(first_weights(5), first_weights(6))


def test_a_result_reduces_to_a_number_and_an_input_may_be_in_a_list() -> None:
    model = alone(layers.ReLU(), (2,))
    result = model([np.array([[1.26, -1]])])
    assert (2 * result).numpy().shape == (1, 2)
    assert round(np.max(result), 1) == pytest.approx(1.3)
    model.compile(loss="mse")
    assert model.evaluate([np.ones((3, 2))], [np.zeros((3, 2))]) == 1


def used_twice() -> None:
    dense, first = layers.Dense(2), keras.Input((2,))
    keras.Model(first, dense(dense(first))).predict(np.ones((1, 2)))


def subclassed() -> None:
    class Mine(keras.Model):
        def call(self) -> None: ...


UNSUPPORTED: dict[str, Callable[[], Any]] = {
    "dilation_rate": lambda: layers.Conv2D(1, 1, dilation_rate=2),
    "groups": lambda: layers.Conv2D(2, 1, groups=2),
    "channels_first": lambda: layers.MaxPool2D(data_format="channels_first"),
    "activaton": lambda: layers.Dense(1, activaton="relu"),
    "elu": lambda: layers.Dense(1, "elu"),
    "bias_initializer": lambda: layers.Dense(1, bias_initializer="ones"),
    "random_normal": lambda: layers.Dense(1, kernel_initializer="random_normal"),
    "bias_regularizer": lambda: layers.Dense(
        1, bias_regularizer=keras.regularizers.l2()
    ),
    "'l1'": lambda: layers.Dense(1, kernel_regularizer="l1"),
    "float16": lambda: layers.Dense(1, dtype="float16"),
    "scale=False": lambda: layers.BatchNormalization(scale=False),
    "axis=1": lambda: alone(layers.BatchNormalization(axis=1)),
    "threshold": lambda: layers.ReLU(threshold=1.0),
    "max_value=3": lambda: layers.ReLU(3),
    "seed=1": lambda: layers.Dropout(0.5, seed=1),
    "noise_shape": lambda: alone(layers.Dropout(0.5, (None, 1, 1, 2))),
    "bilinear": lambda: layers.RandomTranslation(0.1, 0.1),
    "layers.LSTM": lambda: layers.LSTM,
    "keras.applications": lambda: keras.applications,
    "every size": lambda: keras.Input((None, None, 3)),  # type: ignore[arg-type]
    "used twice": used_twice,
    "defines call": subclassed,
    "training=True": lambda: layers.Dropout(0.5)(keras.Input((2,)), training=True),
    "amsgrad": lambda: optimizers.Adam(amsgrad=True),
    "centered": lambda: optimizers.RMSprop(centered=True),
    "'decay'": lambda: optimizers.SGD(decay=1e-6),
    "say learning_rate": lambda: optimizers.SGD(lr=0.1),
    "adagrad": lambda: small_cnn("adagrad"),
    "hinge": lambda: small_cnn(loss="hinge"),
    "reduction": lambda: losses.MeanSquaredError(reduction="sum"),
    "'mae'": lambda: small_cnn().compile(loss="mse", metrics=["mae"]),
    "does not suit": lambda: small_cnn().compile(
        loss=SPARSE, metrics=["binary_accuracy"]
    ),
    "use 'binary_accuracy'": lambda: alone(layers.Dense(3, "sigmoid"), (2,)).compile(
        loss="binary_crossentropy", metrics=["accuracy"]
    ),
    "run_eagerly": lambda: small_cnn().compile(loss=SPARSE, run_eagerly=True),
    "sample_weight": lambda: small_cnn().fit(*scaled_bars(), sample_weight=np.ones(48)),
    "steps_per_epoch": lambda: small_cnn().fit(*scaled_bars(), steps_per_epoch=1),
    "generator": lambda: small_cnn().fit(batch for batch in [scaled_bars()]),
    "softmax cannot be called": lambda: keras.activations.softmax(np.ones(2)),
    "MeanSquaredError cannot be": lambda: losses.MeanSquaredError()(1, 1),
    "update_state": lambda: keras.metrics.BinaryAccuracy().update_state,  # type: ignore[attr-defined]
    "clone_model": lambda: keras.Sequential.from_config({}),
    "dividing by": lambda: 1 / keras.Input((1,)),
    "cannot be combined": lambda: keras.Input((1,)) - {},
    "save_format": lambda: small_cnn().save("model", save_format="h5"),
    "path='mine.npz'": lambda: keras.datasets.mnist.load_data("mine.npz"),
    "save_freq": lambda: keras.callbacks.ModelCheckpoint("model", save_freq=5),
}
INVALID: dict[str, Callable[[], Any]] = {
    "Conv2D 'conv2d'.* does not fit": lambda: alone(layers.Conv2D(1, 7)),
    "does not fit.*from 'pool'": lambda: alone(layers.MaxPool2D(name="pool")).add(
        layers.Conv2D(1, 3)
    ),
    "clipvalue and clipnorm": lambda: optimizers.Adam(clipnorm=1, clipvalue=1),
    "variance is -1": lambda: layers.Normalization(mean=0, variance=-1),
    "put Flatten before": lambda: alone(layers.Dense(1)),
    "units is 2.5": lambda: layers.Dense(2.5),  # type: ignore[arg-type]
    "rate is 1": lambda: alone(layers.Dropout(1)),
    "only a model's first": lambda: alone(layers.Flatten(input_shape=(3,))),
    "two layers are named": lambda: keras.Sequential(
        [layers.ReLU(name="a") for _ in "ab"]
    ),
    "not the model's input": lambda: keras.Model(
        keras.Input((1,)), keras.Input((1,)) * 2
    ),
    r"from_logits=True\)": lambda: alone(layers.Dense(3), (2,)).compile(loss=SPARSE),
    "ends in a softmax": lambda: small_cnn().compile(loss="binary_crossentropy"),
    "call compile": lambda: alone(layers.Flatten()).fit(*scaled_bars()),
    "batch_size is 4294967328": lambda: small_cnn().fit(*scaled_bars(), 2**32 + 32),
    "class_weight is 3": lambda: small_cnn().fit(*scaled_bars(), class_weight={3: 1}),
    "beta_1 is 1": lambda: small_cnn(optimizers.Adam(beta_1=1)).fit(*scaled_bars()),
    "class numbers": lambda: keras.utils.to_categorical([0, -1]),
    "device is 'tpu'": lambda: convoy.set_device("tpu"),
}


@pytest.mark.parametrize("words", UNSUPPORTED)
def test_what_is_unsupported_is_named(words: str) -> None:
    with pytest.raises(convoy.Unsupported, match=words):
        UNSUPPORTED[words]()


@pytest.mark.parametrize("words", INVALID)
def test_a_mistake_is_named(words: str) -> None:
    with pytest.raises(convoy.InvalidArgument, match=words):
        INVALID[words]()


def test_padding_may_be_an_array() -> None:
    rows_and_columns: Any = np.array([1, 2])
    padded = layers.ZeroPadding2D(rows_and_columns)(keras.Input((4, 4, 1)))
    assert padded.shape == (None, 6, 8, 1)


def test_each_kernel_of_a_separable_convolution_follows_its_own_seed() -> None:
    def kernels(depthwise: int, pointwise: int) -> Any:
        layer = layers.SeparableConv2D(
            2,
            3,
            depthwise_initializer=keras.initializers.HeNormal(depthwise),
            pointwise_initializer=keras.initializers.HeNormal(pointwise),
        )
        layer(keras.Input((4, 4, 2)))
        return layer.get_weights()[:2]

    assert list(map(np.array_equal, kernels(1, 5), kernels(2, 5))) == [False, True]
    assert list(map(np.array_equal, kernels(1, 5), kernels(1, 6))) == [True, False]
