"""fit, its callbacks, and Python's manners."""

from __future__ import annotations

import _thread
import csv
import io
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import convoy
import numpy as np
import pytest
from convoy import keras
from convoy._arrays import as_inputs
from convoy.keras import callbacks, layers, optimizers
from helpers import SPARSE, bars, same_weights, scaled_bars, small_cnn

X, Y = scaled_bars()


def twins(*arguments: Any) -> list[Any]:
    """Models with the same weights and the same order of samples."""
    models = []
    for loss in arguments or (SPARSE, SPARSE):
        keras.utils.set_random_seed(2)
        models.append(small_cnn(optimizers.Adam(0.02), loss))
        models[-1].predict(X[:1], verbose=0)
    return models


@pytest.mark.parametrize("optimizer", ["rmsprop", "Adam", "adamw", "sgd"])
def test_each_optimizer_learns(optimizer: str) -> None:
    model = small_cnn(optimizer)
    model.optimizer.learning_rate = 10 * model.optimizer.learning_rate
    history = model.fit(X, Y, 8, epochs=8, validation_data=(X, Y), verbose=0)
    assert list(history.history) == ["accuracy", "loss", "val_accuracy", "val_loss"]
    assert history.epoch == list(range(8))
    assert model.evaluate(X, Y, verbose=0) == [history.history["val_loss"][-1], 1]


def test_a_step_with_a_penalty_and_class_weights_is_the_one_that_numpy_takes() -> None:
    dense = layers.Dense(
        3, "softmax", False, kernel_regularizer=keras.regularizers.l2(0.1)
    )
    model = keras.Sequential([keras.Input((64,)), dense])
    model.compile(loss="categorical_crossentropy")
    x, rows, (kernel,) = (
        X.reshape(-1, 64),
        keras.utils.to_categorical(Y),
        dense.get_weights(),
    )
    chances = np.exp(x @ kernel) / np.exp(x @ kernel).sum(1, keepdims=True)
    weights = np.where(Y == 1, 3, 1)[:, None] / len(x)
    loss = -(weights * rows * np.log(chances)).sum() + 0.1 * (kernel**2).sum()
    gradient = x.T @ (weights * (chances - rows)) + 0.2 * kernel
    assert model.train_on_batch(x, rows, class_weight={1: 3}) == pytest.approx(
        loss, 1e-5
    )
    step = 0.001 * gradient / np.sqrt(0.1 * gradient**2 + 1e-7)
    assert np.allclose(dense.get_weights()[0], kernel - step, atol=1e-6)


def test_two_fits_are_one_and_one_hot_rows_are_their_labels() -> None:
    whole, parts = twins(SPARSE, "categorical_crossentropy")
    whole.fit(X, Y, epochs=3, verbose=0)
    rows = keras.utils.to_categorical(Y[:, None])
    parts.fit(X, rows, verbose=0, class_weight={0: 1})
    parts.compile(parts.optimizer, "categorical_crossentropy")
    assert parts.fit(X, rows, epochs=3, initial_epoch=1, verbose=0).epoch == [1, 2]
    assert same_weights(whole.get_weights(), parts.get_weights())


def test_a_frozen_base_stays_until_it_is_thawed() -> None:
    inner = [layers.Conv2D(4, 3), layers.BatchNormalization(), layers.Dropout(0.9)]
    base = keras.Sequential([keras.Input((8, 8, 1)), *inner])
    base.trainable = False
    first = keras.Input((8, 8, 1))
    last = layers.Dense(3, "softmax")(layers.Flatten()(base(first, training=False)))
    model = keras.Model(first, last)
    model.compile("sgd", SPARSE)
    before, loss = base.get_weights(), model.evaluate(X, Y, verbose=0)
    assert model.train_on_batch(X, Y) == pytest.approx(loss, 1e-5)  # Dropout is off.
    assert same_weights(base.get_weights(), before)

    base.trainable = True
    with pytest.raises(convoy.Unsupported, match="training=False"):
        model.fit(X, Y, verbose=0)
    inner[1].trainable = False
    model.fit(X, Y, verbose=0)
    kept = list(map(np.array_equal, base.get_weights(), before))
    assert kept == [False, False, True, True, True, True]


def test_inputs_are_used_as_they_are_given_in_any_type_and_layout() -> None:
    model, (pixels, _) = small_cnn(), bars()
    expected = model.predict(pixels.astype("float32"), verbose=0)
    assert not np.allclose(expected, model.predict(X, verbose=0), atol=0.01)
    reversed_twice = pixels[::-1].copy()[::-1]
    forms = [
        pixels,
        pixels[..., 0],
        pixels.tolist(),
        reversed_twice,
        np.asfortranarray(pixels),
    ]
    for form in [
        *forms,
        *(pixels.astype(kind) for kind in (">f4", "f2", "f8", "i2", "u8")),
    ]:
        assert np.array_equal(model.predict(form, verbose=0), expected)
    assert model.predict(pixels[:0], verbose=0).shape == (0, 3)
    assert as_inputs(X, (8, 8, 1)) is X
    assert as_inputs(pixels, (8, 8, 1)) is pixels


def test_wrong_arrays_are_refused() -> None:
    model = small_cnn()
    for x, y, words in [
        (X.reshape(-1, 1, 8, 8), Y, "channels last"),
        (X.reshape(-1, 64), Y, r"takes \(None, 8, 8, 1\)"),
        (X + 1j, Y, "complex"),
        (X.astype("f8") * 1e300, Y, "inf"),
        (X, Y[1:], "48 samples"),
        (X, Y + 1, "label 3"),
        (X, Y + 1e-9, "fractions"),
        (X, Y.astype(str), "real numbers"),
        (X, keras.utils.to_categorical(Y), "use categorical_crossentropy"),
        (X[:0], Y[:0], "no samples"),
    ]:
        with pytest.raises(convoy.InvalidArgument, match=words):
            model.fit(x, y, verbose=0)


def test_hooks_come_in_order_on_this_thread_and_may_use_the_model() -> None:
    seen: list[Any] = []

    class Watcher(callbacks.Callback):
        def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
            seen.append(("epoch", epoch, self.params["steps"]))

        def on_batch_begin(self, batch: int, logs: Any = None) -> None:
            seen.append(("batch", batch, threading.current_thread()))

        def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
            logs["mine"] = self.model.evaluate(X[36:], Y[36:], verbose=0)[0]

    watched, plain = twins()
    options = {"batch_size": 20, "epochs": 2, "validation_split": 0.25, "verbose": 0}
    history = watched.fit(X, Y, callbacks=[Watcher()], **options).history
    plain.fit(X, Y, **options)
    batches = [("batch", batch, threading.current_thread()) for batch in range(2)]
    assert seen == [("epoch", 0, 2), *batches, ("epoch", 1, 2), *batches]
    assert history["mine"] == history["val_loss"]
    assert same_weights(watched.get_weights(), plain.get_weights())


def test_a_callback_sets_weights_and_stops_within_an_epoch() -> None:
    model = small_cnn(optimizers.SGD(0))
    steps: list[int] = []

    def after_step(batch: int, logs: Any) -> None:
        steps.append(batch)
        model.set_weights([0 * weight for weight in model.get_weights()])
        model.stop_training = batch == 2

    hook = callbacks.LambdaCallback(on_batch_end=after_step)
    for _ in range(2):
        history = model.fit(X, Y, 8, 5, 0, [hook], validation_data=(X, Y)).history
    assert steps == [0, 1, 2, 0, 1, 2]
    assert history["loss"] + history["val_loss"] == pytest.approx([np.log(3)] * 2)


def test_the_built_in_callbacks_follow_a_loss_that_rises() -> None:
    model = small_cnn(optimizers.SGD(0.5))
    built_in = [
        callbacks.ReduceLROnPlateau(patience=1, factor=0.5, min_lr=0.2),
        callbacks.EarlyStopping(patience=3, restore_best_weights=True),
        callbacks.ModelCheckpoint("best/{epoch}.keras", save_best_only=True),
        callbacks.CSVLogger("log.csv"),
    ]
    wrong = X, (Y + 1) % 3
    history = model.fit(X, Y, 8, 20, 0, built_in, validation_data=wrong).history
    assert history["learning_rate"] == [0.5, 0.5, 0.25, 0.2]
    assert model.evaluate(*wrong, verbose=0)[0] == history["val_loss"][0]
    assert [path.name for path in Path("best").iterdir()] == ["1.keras"]
    best = keras.models.load_model("best/1.keras")
    assert same_weights(best.get_weights(), model.get_weights())
    rows = csv.DictReader(Path("log.csv").read_text().splitlines())
    assert [float(row["loss"]) for row in rows] == history["loss"]

    with pytest.raises(convoy.InvalidArgument, match="monitors 'val_loss'"):
        model.fit(X, Y, verbose=0, callbacks=[callbacks.EarlyStopping()])


def test_an_appended_log_keeps_each_figure_in_its_column() -> None:
    model, log = small_cnn(), callbacks.CSVLogger("log.csv", ";", append=True)
    schedule = callbacks.LearningRateScheduler(lambda epoch: 0.25)
    first = model.fit(X, Y, verbose=0, callbacks=[schedule, log]).history
    second = model.fit(X, Y, verbose=0, callbacks=[log], validation_split=0.25).history
    written = Path("log.csv").read_text()
    rows = csv.DictReader(written.splitlines(), delimiter=";")
    for row, history in zip(rows, (first, second)):
        assert {k: [float(v)] for k, v in row.items() if v != "NA"} == {
            "epoch": [0],
            **history,
        }
    assert len(written.splitlines()) == 3

    more = callbacks.LambdaCallback(on_epoch_end=lambda _, logs: logs.update(f1=1))
    with pytest.raises(convoy.FileError, match="no column for f1"):
        model.fit(X, Y, verbose=0, callbacks=[more, log])
    assert Path("log.csv").read_text() == written


def test_a_held_learning_rate_follows_the_optimizer() -> None:
    optimizer = optimizers.SGD(1)
    rate = doubled = optimizer.learning_rate
    for _ in range(3):
        rate.assign(rate * 0.5)
    doubled *= 2
    assert (rate, rate.numpy(), doubled) == (0.125, 0.125, 0.25)
    assert (f"{rate:.0e}", str(rate), round(rate, 1)) == ("1e-01", "0.125", 0.1)
    optimizer.learning_rate /= 2
    assert optimizer.get_config()["learning_rate"] == min(rate, 1) == 0.0625


def test_a_scheduled_rate_is_the_one_used() -> None:
    scheduled, plain = twins()
    schedule = callbacks.LearningRateScheduler(
        lambda epoch, rate: 0.0 if epoch else rate
    )
    scheduled.fit(X, Y, epochs=3, verbose=0, callbacks=[schedule])
    plain.fit(X, Y, verbose=0)
    assert same_weights(scheduled.get_weights(), plain.get_weights())


def test_an_exception_in_a_callback_reaches_the_caller() -> None:
    model = small_cnn()
    for hook, error in [
        (lambda epoch, logs: 1 / epoch, ZeroDivisionError),
        (lambda epoch, logs: model.fit(X, Y), convoy.InvalidArgument),
        (lambda epoch, logs: model.compile("sgd", SPARSE), convoy.InvalidArgument),
    ]:
        with pytest.raises(error):
            model.fit(X, Y, 8, 9, 0, [callbacks.LambdaCallback(on_epoch_end=hook)])
    assert model.fit(X, Y, verbose=0).epoch == [0]


def test_ctrl_c_from_another_thread_ends_a_fit_and_leaves_a_usable_model() -> None:
    model = small_cnn()
    before = model.get_weights()
    # A shell starts a background job with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.05, _thread.interrupt_main)
    hook = callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: None if epoch else timer.start()
    )
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, 1, 2**31 - 1, 0, [hook])
    assert not same_weights(model.get_weights(), before)
    assert model.fit(X, Y, verbose=0).epoch == [0]


def test_divergence_is_an_error_that_sound_weights_mend() -> None:
    model = small_cnn(optimizers.SGD(1e30))
    sound = model.get_weights()
    with pytest.raises(convoy.Diverged):
        model.fit(X, Y, 4, 3, 0)
    model.set_weights(sound)
    model.optimizer.learning_rate.assign(0.01)
    assert np.isfinite(model.fit(X, Y, verbose=0).history["loss"][0])


def test_threads_take_turns_on_one_model() -> None:
    model = small_cnn()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.predict_on_batch, [X] * 8))
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_terminal_gets_a_moving_bar(
    is_terminal: bool, monkeypatch: pytest.MonkeyPatch
) -> None:
    class Stream(io.StringIO):
        def isatty(self) -> bool:
            return is_terminal

    monkeypatch.setattr(sys, "stdout", stream := Stream())
    model = small_cnn()
    model.fit(X, Y, verbose=0)
    assert stream.getvalue() == ""
    model.fit(X, Y, 8, epochs=2)
    text = stream.getvalue()
    assert ("\r1/6 [===....." in text) == ("\r" in text) == is_terminal
    assert text.startswith("Epoch 1/2\n")
    assert text.splitlines()[-1].startswith("6/6 - ")


def test_weights_that_diverged_neither_predict_nor_are_saved() -> None:
    model = small_cnn(optimizers.SGD(1e38))
    sound = model.get_weights()
    with pytest.raises(convoy.Diverged):
        model.fit(X * 1e6, Y, 4, 3, 0)
    with pytest.raises(convoy.Diverged, match="earlier weights"):
        model.predict(X, verbose=0)
    with pytest.raises(convoy.Diverged, match="'model' was not written"):
        model.save("model")
    model.set_weights(sound)
    assert np.isfinite(model(X)).all()


def test_prediction_needs_no_loss() -> None:
    model = small_cnn()
    probabilities = model(X)
    model.layers[-1].activation = None
    odds = np.exp(model(X))
    assert np.allclose(odds / odds.sum(1, keepdims=True), probabilities, atol=1e-5)
    model.pop()
    model.save("model")
    assert model(X).shape == convoy.load("model").predict(X).shape == (48, 36)
    with pytest.raises(convoy.InvalidArgument, match="ends in no softmax"):
        model.fit(X, Y, verbose=0)


def test_a_frozen_model_has_no_trainable_weights() -> None:
    model = small_cnn()
    model.trainable = False
    model.layers[-1].trainable = True
    assert (len(model.trainable_weights), len(model.non_trainable_weights)) == (0, 4)
    with pytest.raises(convoy.InvalidArgument, match="trainable = False"):
        model.fit(X, Y, verbose=0)


MISTAKES: dict[str, Any] = {
    "convoy.train": lambda m: __import__("convoy.keras.preprocessing.image"),
    "convoy.from_keras": lambda m: __import__("convoy.keras.applications"),
    "LearningRateScheduler": lambda m: __import__("convoy.keras.optimizers.schedules"),
    "convoy.nn is not": lambda m: convoy.nn,
    "to_json is not": lambda m: m.to_json(),
    "iterations is not": lambda m: m.optimizer.iterations,
    "call compile": lambda m: convoy.keras.Sequential().optimizer,
    "there are 48 samples": lambda m: m.fit(X, Y[:5]),
    "np.unique": lambda m: m.fit(X, Y.astype(str)),
    "convoy.load": lambda m: m.predict("a.jpg"),
    "np.asarray": lambda m: m.predict(type("Image", (), {"getpixel": None})()),
    "holds a PIL": lambda m: m.predict([type("Image", (), {"getpixel": None})()]),
    "set_random_seed": lambda m: convoy.random,
    "cannot be written": lambda m: m.fit(
        X, Y, callbacks=[callbacks.CSVLogger("no/log")]
    ),
    "may name accuracy, loss, epoch": lambda m: m.fit(
        X, Y, callbacks=[callbacks.ModelCheckpoint("{}")]
    ),
    "make one": lambda m: m.fit(X, Y, callbacks=[convoy.keras.callbacks.EarlyStopping]),
    "call evaluate in on_epoch_end": lambda m: m.fit(
        X,
        Y,
        validation_data=(X, Y),
        callbacks=callbacks.LambdaCallback(
            on_test_begin=lambda _: m.set_weights(m.get_weights())
        ),
    ),
    "build that model again": lambda m: (keras.Sequential([m]), m.pop())[0].predict(X),
    "both validation_data": lambda m: m.fit(
        X, Y, validation_data=(X, Y), validation_split=0.2
    ),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_told_its_way_out(words: str) -> None:
    with pytest.raises(convoy.Error, match=words):
        MISTAKES[words](small_cnn())
