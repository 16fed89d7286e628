"""Saving and loading, Convoy's own calls, and the founding script."""

from __future__ import annotations

import json
import pickle
from pathlib import Path
from typing import Any

import convoy
import numpy as np
import pytest
from convoy import keras
from convoy._native import NativeModel
from convoy.keras import layers, models
from helpers import (
    FOUNDING_SCRIPT,
    ROOT,
    SPARSE,
    bars,
    python,
    run_founding_script,
    same_weights,
    scaled_bars,
    small_cnn,
    write_bars_as_mnist,
    write_png,
)

X, Y = scaled_bars()


def branched() -> Any:
    normalization = layers.Normalization()
    normalization.adapt(X)
    shared = layers.ReLU()
    base = keras.Sequential([layers.Conv2D(4, 3, name="input"), layers.Dropout(0.2)])
    first = keras.Input((8, 8, 1))
    x = shared(base(normalization(layers.RandomFlip("horizontal")(first))))
    block = layers.SeparableConv2D(4, 3, padding="same", pointwise_regularizer="l2")(x)
    x = shared(x + layers.BatchNormalization()(block))
    model = keras.Model(first, layers.Dense(3)(layers.Flatten()(x)))
    base.trainable = False
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(loss=loss, metrics=[keras.metrics.SparseCategoricalAccuracy("hits")])
    return model


def test_a_saved_or_pickled_model_trains_on_to_the_same_bits() -> None:
    model = branched()
    model.fit(X, Y, verbose=0, class_weight={0: 2})
    model.optimizer.learning_rate = 0.005
    model.save("é.keras")
    copies = models.load_model(Path("é.keras")), pickle.loads(pickle.dumps(model))
    history = model.fit(X, Y, verbose=0).history
    for copy in copies:
        assert copy.get_config() == model.get_config()
        assert copy.fit(X, Y, verbose=0).history == history
        assert same_weights(copy.get_weights(), model.get_weights())


def test_weights_go_to_a_model_of_the_same_layers() -> None:
    model = branched()
    model.save_weights("model.weights.h5")
    other = models.clone_model(model)
    assert not same_weights(other.get_weights(), model.get_weights())
    other.load_weights("model.weights.h5")
    assert np.array_equal(other(X), model(X))
    with pytest.raises(convoy.InvalidArgument, match="holds other layers"):
        small_cnn().load_weights("model.weights.h5")


@pytest.mark.parametrize("nested", [False, True])
def test_a_layer_or_a_model_without_weights_may_be_used_twice(nested: bool) -> None:
    twice: Any = layers.Rescaling(2, -1)
    if nested:
        twice, first = keras.Sequential([twice]), keras.Input((2,))
        model = keras.Model(first, twice(layers.Dense(2)(twice(first))))
    else:
        model = keras.Sequential([keras.Input((2,)), twice, layers.Dense(2), twice])
    model.save("model")
    x = np.array([[3, 5]])
    assert np.array_equal(models.load_model("model")(x), model(x))


def test_a_model_may_begin_at_a_layer_that_it_uses_again() -> None:
    shared = layers.ReLU()
    cut = shared(layers.Dense(4)(keras.Input((4,))))
    top = keras.Model(cut, layers.Dense(2)(shared(layers.Dense(4)(cut))))
    top.save("model")
    assert np.array_equal(models.load_model("model")(np.eye(4)), top(np.eye(4)))


def test_names_that_could_not_be_loaded_are_not_trained() -> None:
    model = small_cnn()
    model.layers[0].name = model.layers[1].name
    with pytest.raises(convoy.InvalidArgument, match="two layers are named"):
        model.fit(X, Y)


def test_a_trained_layer_and_a_loaded_model_can_be_pickled() -> None:
    model = small_cnn()
    model.fit(X, Y, verbose=0)
    layer = pickle.loads(pickle.dumps(model.layers[0]))
    assert same_weights(layer.get_weights(), model.layers[0].get_weights())
    model.save("model")
    loaded = convoy.load("model")
    loaded.test = {"accuracy": 1}
    copy = pickle.loads(pickle.dumps(loaded))
    assert np.array_equal(copy.predict(X), loaded.predict(X))
    assert copy.test == loaded.test
    with pytest.raises(convoy.Unsupported, match="load_model"):
        copy.evaluate(X, Y)


def test_flips_train_on_numbers_once_the_script_says_that_they_keep() -> None:
    body = [layers.RandomFlip(), layers.Flatten(), layers.Dense(1)]
    model = keras.Sequential([keras.Input((8, 8, 1)), *body])
    model.compile(loss="mse")
    with pytest.raises(convoy.InvalidArgument, match="augmentation_keeps_targets"):
        model.fit(X, Y / 4, verbose=0)
    model.augmentation_keeps_targets = True
    model.fit(X, Y / 4, verbose=0)
    model.save("model")
    resumed = models.load_model("model").fit(X, Y / 4, verbose=0)
    assert resumed.history == model.fit(X, Y / 4, verbose=0).history


def test_other_files_are_refused_and_kept() -> None:
    archive = b"PK\x03\x04" + bytes(100)
    Path("theirs.keras").write_bytes(archive)
    with pytest.raises(convoy.FileError, match="convoy.from_keras"):
        models.load_model("theirs.keras")
    with pytest.raises(convoy.Error, match="theirs.keras"):
        small_cnn().save("theirs.keras")
    assert Path("theirs.keras").read_bytes() == archive
    with pytest.raises(OSError, match="absent"):
        convoy.load("absent")
    small_cnn().save("ours")
    with pytest.raises(convoy.FileError, match="overwrite"):
        small_cnn().save("ours", overwrite=False)


@pytest.mark.parametrize("scaling", ["by the script", "by a layer", "none"])
def test_a_picture_gets_the_answer_that_the_script_would_give(scaling: str) -> None:
    pixels = bars()[0]
    x = X if scaling == "by the script" else pixels.astype("float32")
    first = [layers.Rescaling(1 / 255), layers.RandomFlip()]
    model = small_cnn(first=first if scaling == "by a layer" else [layers.RandomFlip()])
    if scaling != "by a layer":
        model.fit(x, Y, verbose=0)
        model.pixel_range = float(x.max())
    model.save("model")
    write_png(Path("one.png"), pixels[1])
    loaded, expected = convoy.load("model"), model.predict(x[1:2], verbose=0)
    for given in ("one.png", pixels[1], pixels[1:2], [pixels[1, ..., 0]], x[1:2], x[1]):
        assert np.allclose(loaded.predict(given), expected, atol=1e-4)
    assert np.array_equal(models.load_model("model")(x), model(x))


@pytest.mark.parametrize("seed", range(40))
def test_a_file_answers_as_its_script_after_any_first_layers(seed: int) -> None:
    random = np.random.default_rng(seed)
    shape = [(6, 5, 1), (6, 5, 3), (6, 5)][seed % 3]
    kinds = [
        lambda: layers.Rescaling(random.uniform(0.1, 1), random.normal()),
        lambda: layers.Normalization(mean=random.normal(), variance=4),
        layers.RandomFlip,
        lambda: layers.RandomTranslation(0.2, 0.2, interpolation="nearest"),
    ]
    first = [kinds[n]() for n in random.integers(0, 2 * len(shape) - 2, seed % 5)]
    model = keras.Sequential([keras.Input(shape), *first, layers.Flatten()])
    model.pixel_range = white = [1, 255][seed % 2]
    pixels = random.integers(0, 256, (2, *shape), dtype=np.uint8)
    x = pixels * (white / 255)
    model.save("0")
    models.load_model("0").save("1")
    for path in "01":
        for given in (pixels, x):
            assert np.allclose(convoy.load(path).predict(given), model(x), atol=1e-4)


@pytest.mark.parametrize("x", [X, X * 2 - 1, X * 0, bars()[0], bars()[0] // 255])
def test_pictures_are_refused_while_their_scale_is_not_known(x: Any) -> None:
    model = small_cnn()
    model.fit(x, Y, verbose=0)
    model.save("model")
    write_png(Path("one.png"), bars()[0][0])
    for pictures in ("one.png", bars()[0]):
        with pytest.raises(convoy.Error, match="set model.pixel_range"):
            convoy.load("model").predict(pictures)
    assert np.allclose(convoy.load("model").predict(x * 1.0), model(x), atol=1e-5)
    model.pixel_range = 1
    model.save("model")
    assert convoy.load("model").classify("one.png")[0].input == "one.png"


def test_weights_bring_their_pixel_range() -> None:
    model, other = small_cnn(), small_cnn()
    model.pixel_range = 1
    model.save_weights("weights")
    other.load_weights("weights")
    other.train_on_batch(X * 0, Y)
    other.save("model")
    assert np.allclose(convoy.load("model").predict(bars()[0]), other(X), atol=1e-5)
    rescaling = small_cnn(first=[layers.Rescaling(1 / 255)])
    rescaling.load_weights("weights")
    rescaling.save("model")
    assert np.allclose(convoy.load("model").predict(bars()[0]), model(X), atol=1e-5)


def test_later_weights_replace_the_pixel_range_of_earlier_ones() -> None:
    model, other = small_cnn(), small_cnn()
    for white in (1, 255, None):
        model.pixel_range = white
        model.save_weights("weights")
        other.load_weights("weights")
        assert other.pixel_range == white
    other.pixel_range = 16
    other.load_weights("weights")
    assert other.pixel_range == 16


def test_weights_bring_no_pixel_range_to_a_model_that_scales_otherwise() -> None:
    model, other = (small_cnn(first=[layers.Normalization(-1, m, 1)]) for m in (0, 128))
    model.pixel_range = 1
    model.save_weights("weights")
    other.load_weights("weights")
    assert other.pixel_range is None


@pytest.mark.parametrize("white", [1, 255])
def test_a_model_with_no_axis_of_channels_takes_pictures(white: int) -> None:
    model = keras.Sequential(
        [layers.Flatten(input_shape=(8, 8)), layers.Dense(3, "softmax")]
    )
    model.set_weights([weight / white for weight in model.get_weights()])
    model.pixel_range = white
    model.save("model")
    loaded, pixels = convoy.load("model"), bars()[0]
    assert np.allclose(loaded.predict(pixels[..., 0]), model(X * white), atol=1e-4)
    large = bars(1, 20)[0][0].repeat(3, axis=2)
    write_png(Path("large.png"), large)
    with pytest.warns(UserWarning, match="Made grey"):
        assert np.allclose(
            loaded.predict(large), loaded.predict("large.png"), atol=1e-4
        )
    for number, picture in enumerate(pixels):
        write_png(Path(f"bars/{number % 3}/{number}.png"), picture)
    kept = convoy.train("bars", weights="model", epochs=1, learning_rate=1e-12)
    assert np.allclose(kept.predict(pixels), loaded.predict(pixels), atol=1e-4)


def test_a_loaded_model_is_saved_with_all_that_its_file_held() -> None:
    how = {"short_side": 10, "filter": "bicubic", "pixel_range": 255}
    more = {
        "preprocessing": {**how, "mean": [0.4], "deviation": [0.2]},
        "class_names": ["a", "b", "c"],
        "metadata": {"author": "me"},
    }
    specs = [{"kind": "Flatten"}, {"kind": "Dense", "units": 3}]
    network = {"input_shape": [8, 8, 1], "layers": specs}
    NativeModel.create(network, device="cpu", more=more).save("0")
    picture = bars(1, 20)[0]
    expected = convoy.load("0").predict(picture)
    for source, target in ("01", "12"):
        models.load_model(source).save(target)
        loaded = convoy.load(target)
        assert np.allclose(loaded.predict(picture), expected, atol=1e-5)
        assert loaded.classify(picture)[0].label == "abc"[expected.argmax()]
        assert loaded._native.facts["metadata"]["author"] == "me"
    models.load_model("2", custom_objects={})
    with pytest.raises(convoy.InvalidArgument, match="raw pixels.*pass those$"):
        convoy.load("0").predict(X)


def test_a_folder_trains_predicts_and_opens_as_layers() -> None:
    pixels = bars(60)[0].repeat(3, axis=3)
    pixels[..., 0] //= 2
    names = "top", "upper", "lower"
    for number, picture in enumerate(pixels):
        write_png(Path(f"bars/{names[number % 3]}/{number}.png"), picture)
    model = convoy.train("bars", epochs=12, learning_rate=0.01, flip="horizontal")
    assert model.class_names == sorted(names)
    assert (len(model.history), model.test and model.test["accuracy"]) == (12, 1)
    assert {each.label for each in model.classify(Path("bars/upper"))} == {"upper"}

    large = pixels[2].repeat(3, axis=0).repeat(2, axis=1)
    write_png(Path("large.png"), large)
    assert np.allclose(model.predict(large), model.predict(["large.png"]), atol=1e-5)
    Path("broken.png").write_bytes(Path("large.png").read_bytes()[:60])
    files = [*Path("bars").glob("*/*.png"), "broken.png"]
    with pytest.warns(UserWarning, match="broken.png"):
        assert len(model.classify(files)) == len(model.predict(iter(files[:-1]))) == 60
    with (
        pytest.warns(UserWarning, match="broken.png"),
        pytest.raises(OSError, match="not match"),
    ):
        model.predict(files)
    model.save("model")
    model.export_onnx("model.onnx")
    assert b"Conv" in Path("model.onnx").read_bytes()
    as_layers = models.load_model("model")
    as_layers.save("again")
    for path in ("model", "again"):
        assert np.allclose(
            as_layers(pixels), convoy.load(path).predict(pixels), atol=1e-5
        )

    refused: list[dict[str, Any]] = [
        {"epoch": 1},
        {"fine_tune": True},
        {"pretrained": True, "shift": 1},
    ]
    for settings in refused:
        with pytest.raises(
            convoy.InvalidArgument, match=f"'{[*settings][-1]}' is unknown"
        ):
            convoy.train("bars", **settings)
    with pytest.raises(convoy.InvalidArgument, match="'epoch' is unknown; "):
        convoy.train("bars", epoch=3)
    with pytest.raises(convoy.InvalidArgument, match="flip is 'true'; use one of"):
        convoy.train("bars", flip=True)


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_of_an_earlier_release_opens_as_layers(version: int) -> None:
    path = ROOT / f"tests/models/version-{version}/model.safetensors"
    loaded = convoy.load(path)
    x = (
        np.random.default_rng(0)
        .integers(0, 256, (4, *loaded.input_shape))
        .astype("float32")
    )
    assert np.allclose(models.load_model(path)(x), loaded.predict(x), atol=1e-5)


def test_a_model_with_no_classes_only_predicts() -> None:
    model = keras.Sequential([layers.Dense(2, input_dim=3)])
    model.save("model")
    assert np.array_equal(convoy.load("model").predict([[1, 2, 3]]), model([[1, 2, 3]]))
    with pytest.raises(convoy.InvalidArgument, match="use predict"):
        convoy.load("model").classify([[1, 2, 3]])


def test_data_sets_have_the_shapes_of_keras(monkeypatch: pytest.MonkeyPatch) -> None:
    write_bars_as_mnist(Path("sets/fashion-mnist"), 6)
    Path("sets/cifar10").mkdir()
    planes = np.arange(3, dtype="uint8").repeat(1024).tobytes()
    for name in [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]:
        Path(f"sets/cifar10/{name}.bin").write_bytes(b"\7" + planes + b"\2" + planes)
    monkeypatch.setenv("CONVOY_DATA", str(Path("sets").resolve()))
    (x, y), _ = keras.datasets.fashion_mnist.load_data()
    assert np.array_equal(x, bars(6, 28)[0][..., 0])
    assert (x.dtype.name, y.dtype.name, y.tolist()) == ("uint8", "uint8", [0, 1, 2] * 2)
    (x, _), (_, y) = keras.datasets.cifar10.load_data()
    assert (x.shape, x[0, 0, 0].tolist(), y.tolist()) == (
        (10, 32, 32, 3),
        [0, 1, 2],
        [[7], [2]],
    )


def test_the_founding_script_learns_and_says_why_it_has_no_gpu() -> None:
    write_bars_as_mnist(Path("sets/mnist"), 130)
    data = str(Path("sets").resolve())
    losses, said = run_founding_script(3, CONVOY_DATA=data, CUDA_VISIBLE_DEVICES="")
    assert len(losses) == 3
    assert losses[2] < losses[0]
    assert said.count("Running on the CPU") == said.count("GPU skipped: ") == 1
    assert FOUNDING_SCRIPT.read_text() in (ROOT / "README.md").read_text("utf-8")


def test_doctor_and_a_required_gpu_give_the_cause() -> None:
    done = python("-m", "convoy", "doctor", "--json", CUDA_VISIBLE_DEVICES="")
    diagnosis = json.loads(done.stdout)
    assert (done.returncode, diagnosis["usable"]) == (3, False)
    cause = diagnosis["cause"]["summary"]
    assert cause in python("-m", "convoy", "doctor", CUDA_VISIBLE_DEVICES="").stdout
    small_cnn(loss=SPARSE).save("model")
    code = "import convoy; convoy.set_device('gpu', require_gpu=True); convoy.load('model')"
    said = python("-c", code, CUDA_VISIBLE_DEVICES="").stderr
    assert "NoGpu" in said
    assert cause in said
