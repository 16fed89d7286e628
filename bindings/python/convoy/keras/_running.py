"""fit, evaluate and predict: their arguments, their callbacks and their progress."""

from __future__ import annotations

import math
from collections.abc import Sequence
from ctypes import pointer
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _library as c
from .._arrays import Array
from .._calls import SlowCall
from .._checks import real, whole
from .._native import samples_of
from .._progress import ProgressLine, figures
from ..errors import Diverged, InvalidArgument, Unsupported
from ._engine import Engine
from .callbacks import Callback, History

if TYPE_CHECKING:
    from ._model import Model

_BATCH_HOOKS = (
    "on_batch_begin",
    "on_batch_end",
    "on_train_batch_begin",
    "on_train_batch_end",
)


class _Callbacks:
    def __init__(self, model: Model, given: Any, stage: str, **params: Any) -> None:
        several = isinstance(given, (list, tuple))
        self.all: list[Callback] = list(given) if several else [given] * bool(given)
        for callback in self.all:
            if isinstance(callback, type):
                raise InvalidArgument(
                    f"a callback is a class; make one, as {callback.__name__}(...)"
                )
            if not isinstance(callback, Callback):
                raise Unsupported(
                    f"{callback!r} is not a convoy.keras.callbacks.Callback; derive from that"
                )
            callback.set_model(model)
            callback.set_params(params)
        self.refuse_batch_hooks(stage)

    def refuse_batch_hooks(self, stage: str) -> None:
        for hook in (f"on_{stage}_batch_begin", f"on_{stage}_batch_end"):
            if stage != "train" and any(hasattr(each, hook) for each in self.all):
                raise Unsupported(f"a callback has {hook}, which is not supported")

    def watch_batches(self) -> bool:
        return any(
            getattr(getattr(each, hook), "__func__", None)
            is not getattr(Callback, hook)
            for each in self.all
            for hook in _BATCH_HOOKS
        )

    def call(self, hook: str, *arguments: Any) -> None:
        for callback in self.all:
            getattr(callback, hook)(*arguments)


def _verbosity(verbose: Any) -> int:
    if verbose not in ("auto", 0, 1, 2):
        raise InvalidArgument(f"verbose is {verbose!r}; use 'auto', 0, 1 or 2")
    return 1 if verbose == "auto" else int(verbose)


def _batch_size(given: Any) -> int:
    return 32 if given is None else whole("batch_size", given)


def _labelled(
    model: Model, x: Any, y: Any, names: Sequence[str] = "xy"
) -> tuple[Array, Array]:
    compiled = model._require_compiled()
    inputs = model._inputs_of(x, names[0])
    if isinstance(y, (list, tuple)) and len(y) == 1 and len(inputs) > 1:
        y = y[0]  # Keras takes a list with an array for each of a model's outputs.
    return inputs, compiled.labels_of(
        y, len(inputs), model.output.sample_shape, names[1]
    )


def _engine_for_training(model: Model, class_weight: Any) -> Engine:
    model._require_idle("train")
    if not model.trainable:
        raise InvalidArgument(
            f"{model._title} has trainable = False, so none of its layers would train; set "
            "that to True, and then freeze the layers that are to stay"
        )
    engine = model._ready_engine()
    if engine.plan.norms_in_inference:
        raise Unsupported(
            f"{engine.plan.norms_in_inference[0]._title} is trainable in a call with training=False; "
            "set trainable = False on the BatchNormalization layers there"
        )
    shape = model.output.sample_shape
    engine.use_loss(model._require_compiled().loss_settings(shape, class_weight))
    return engine


class Fit:
    def __init__(
        self,
        model: Model,
        x: Any,
        y: Any,
        batch_size: Any,
        verbose: Any,
        callbacks: Any,
    ) -> None:
        self.model = model
        self.compiled = model._require_compiled()
        self.inputs, self.labels = _labelled(model, x, y)
        self.options = c.FitOptions(
            batch_size=_batch_size(batch_size), restart_epoch=True
        )
        self.verbose = _verbosity(verbose)
        self.line = ProgressLine(self.verbose == 1)
        self.given_callbacks = callbacks
        self.validation: tuple[Array, Array] | None = None
        self.logs: dict[str, float] = {}
        self.epoch_is_open = False

    def set_validation(self, data: Any, split: Any, frequency: Any) -> None:
        self.frequency = whole("validation_freq", frequency)
        self.options.validation_split = real("validation_split", split or 0)
        if data is None:
            return
        if split:
            raise InvalidArgument(
                "fit has both validation_data and validation_split; keep one"
            )
        if not isinstance(data, (list, tuple)) or len(data) != 2:
            raise Unsupported(
                "validation_data must be two arrays, (x, y), with no weights"
            )
        names = "validation_data's x", "validation_data's y"
        self.validation = _labelled(self.model, data[0], data[1], names)
        self.options.validation = pointer(samples_of(*self.validation))

    def run(self, first: Any, epochs: Any, shuffle: Any, class_weight: Any) -> History:
        model = self.model
        if shuffle not in (True, False):
            raise Unsupported(
                f"shuffle={shuffle!r} is not supported, only True or False"
            )
        self.epoch, self.epochs = (
            whole("initial_epoch", first, 0),
            whole("epochs", epochs, 0),
        )
        self.options.epochs = self.epochs - self.epoch
        self.options.no_shuffle = not shuffle
        self.engine = _engine_for_training(model, class_weight)
        history = self._make_callbacks()
        self.slow = SlowCall(self._handle, every_steps=self.callbacks.watch_batches())
        model.history, model.stop_training = history, False
        try:
            model._fitting = True
            self.callbacks.call("on_train_begin", {})
            if self.options.epochs > 0 and not model.stop_training:
                self._train()
        finally:
            model._fitting = False
            self.line.clear()
        self.callbacks.call("on_train_end", self.logs)
        return history

    def _make_callbacks(self) -> History:
        trained = int(len(self.inputs) * (1 - self.options.validation_split))
        self.steps = self._steps_over(trained)
        validates = self.validation is not None or self.options.validation_split != 0
        names = [
            *self.compiled.logs(0, 0),
            *(self.compiled.logs(0, 0, "val_") if validates else ()),
        ]
        params = {"verbose": self.verbose, "epochs": self.epochs, "steps": self.steps}
        self.callbacks = _Callbacks(self.model, self.given_callbacks, "train", **params)
        if validates:
            self.callbacks.refuse_batch_hooks("test")
        history = History()
        history.set_model(self.model)
        history.set_params(params)
        self.callbacks.all.append(history)  # Last, so that it sees what the others log.
        for callback in self.callbacks.all:
            callback._logged_names = names
        return history

    def _steps_over(self, samples: int) -> int:
        return math.ceil(samples / int(self.options.batch_size))

    def _train(self) -> None:
        samples = samples_of(self.inputs, self.labels)
        self.engine.send_changes()
        try:
            given = samples, self.options, self.slow.control
            self.slow.run("model_fit", self.engine.native.handle, *given)
        except c.Stopped:
            pass  # A callback set stop_training.
        except Diverged:
            self.model._has_diverged = True
            raise
        finally:
            self.engine.note_training()
        if self.epoch_is_open:
            found = (
                self.engine.native.evaluate(*self.validation)
                if self.validation
                else None
            )
            self._end_epoch((found.loss, found.accuracy) if found else None)

    def _handle(self, progress: c.Progress) -> None:
        self.engine.note_training()
        if progress.event == c.EPOCH_BEGAN:
            self._begin_epoch()
        else:
            self.logs = self.compiled.logs(progress.loss, progress.accuracy)
            self.steps, self.done = map(
                self._steps_over, (progress.total, progress.done)
            )
        if progress.event == c.STEPS_TAKEN:
            self.line.show(self.done, self.steps, figures(self.logs))
            self._call_for_batch("on_train_batch_end", self.done - 1, self.logs)
        if progress.event == c.EPOCH_ENDED:
            found = progress.validation_loss, progress.validation_accuracy
            self._end_epoch(found if progress.validation_samples else None)
        elif progress.done < progress.total and not self.model.stop_training:
            self._call_for_batch("on_train_batch_begin", self.done, {})

        if self.model.stop_training:
            self.slow.stop()
        elif progress.event != c.STEPS_TAKEN:
            self.model._ready_engine()  # Refuses a change that this run could not follow.
        self.engine.send_changes()

    def _call_for_batch(self, hook: str, batch: int, logs: dict[str, float]) -> None:
        if self.slow.control.every_steps:
            self.callbacks.call(hook, batch, logs)

    def _begin_epoch(self) -> None:
        self.epoch_is_open, self.done, self.logs = True, 0, {}
        self.callbacks.call("on_epoch_begin", self.epoch, {})
        if self.verbose and self.epochs > 1:
            print(f"Epoch {self.epoch + 1}/{self.epochs}", flush=True)
        self.line.start()

    def _end_epoch(self, validation: tuple[float, float] | None) -> None:
        self.epoch_is_open = False
        if validation and (self.epoch + 1) % self.frequency == 0:
            before = self.engine.weight_versions()
            self.callbacks.call("on_test_begin", {})
            if self.engine.weight_versions() != before:
                raise Unsupported(
                    "a callback set weights in on_test_begin, which fit calls once it has "
                    "validated; to score other weights, call evaluate in on_epoch_end"
                )
            self.callbacks.call("on_test_end", self.compiled.logs(*validation))
            self.logs.update(self.compiled.logs(*validation, "val_"))
        if self.verbose:
            self.line.finish(self.done, figures(self.logs))
        self.callbacks.call("on_epoch_end", self.epoch, self.logs)
        self.epoch += 1


def train_on_batch(model: Model, x: Any, y: Any, class_weight: Any) -> dict[str, float]:
    inputs, labels = _labelled(model, x, y)
    engine = _engine_for_training(model, class_weight)
    try:
        found = engine.native.train_on_batch(inputs, labels)
    except Diverged:
        model._has_diverged = True
        raise
    finally:
        engine.note_training()
    return model._require_compiled().logs(found.loss, found.accuracy)


def evaluate(
    model: Model, x: Any, y: Any, batch_size: Any, verbose: Any, given_callbacks: Any
) -> dict[str, float]:
    inputs, labels = _labelled(model, x, y)
    steps, verbose = (
        math.ceil(len(inputs) / _batch_size(batch_size)),
        _verbosity(verbose),
    )
    callbacks = _Callbacks(
        model, given_callbacks, "test", verbose=verbose, epochs=1, steps=steps
    )
    callbacks.call("on_test_begin", {})
    native, line = model._ready_engine().native, ProgressLine()
    found = native.evaluate(inputs, labels)
    logs = model._require_compiled().logs(found.loss, found.accuracy)
    if verbose:
        line.finish(steps, figures(logs))
    callbacks.call("on_test_end", logs)
    return logs


def predict(
    model: Model, x: Any, batch_size: Any, verbose: Any, given_callbacks: Any
) -> Array:
    inputs, size, verbose = (
        model._inputs_of(x),
        _batch_size(batch_size),
        _verbosity(verbose),
    )
    steps = math.ceil(len(inputs) / size)
    callbacks = _Callbacks(
        model, given_callbacks, "predict", verbose=verbose, epochs=1, steps=steps
    )
    callbacks.call("on_predict_begin", {})
    native, line = model._engine_for_outputs("cannot predict").native, ProgressLine()

    def show(progress: c.Progress) -> None:
        line.show(progress.done // size, steps)

    try:
        outputs = native.predict(inputs, show if verbose == 1 else None)
    finally:
        line.clear()
    if not np.isfinite(outputs).all():
        raise Diverged(
            "an output is not finite; check the inputs' scale, or if training diverged, "
            "load earlier weights or build the model again"
        )
    if verbose:
        line.finish(steps)
    callbacks.call("on_predict_end", {})
    return outputs.reshape(len(inputs), *model.output.sample_shape)
