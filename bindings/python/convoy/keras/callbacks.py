"""Callbacks for `fit`. They run on the thread that called it."""

from __future__ import annotations

import csv
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from inspect import signature
from pathlib import Path
from typing import IO, Any, Optional

from .._checks import missing_names, real, refuse_others, whole
from ..errors import FileError, InvalidArgument

Logs = Optional[dict[str, Any]]


@contextmanager
def _writing(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"'{path}' cannot be written: {error}") from None


class Callback:
    """Derive from this, and override any hook.

    A hook may use `self.model` for anything but training or compiling it. It may set its
    weights, `optimizer.learning_rate` or `stop_training`. Other threads wait for the model
    until `fit` ends, so a hook must not wait for one of them.
    """

    model: Any = None
    params: Any = None
    # The figures that fit itself gives, in some epochs at least.
    _logged_names: Sequence[str] = ()

    def set_model(self, model: Any) -> None:
        self.model = model

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def on_train_begin(self, logs: Logs = None) -> None:
        """Before the first epoch."""

    def on_train_end(self, logs: Logs = None) -> None:
        """With the last epoch's figures."""

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        """Epochs count from 0."""

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        """What it adds to `logs` goes into the history."""

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Before each step."""
        self.on_batch_begin(batch, logs)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        """With the means over the epoch so far."""
        self.on_batch_end(batch, logs)

    def on_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """An older name of `on_train_batch_begin`."""

    def on_batch_end(self, batch: int, logs: Logs = None) -> None:
        """An older name of `on_train_batch_end`."""

    def on_test_begin(self, logs: Logs = None) -> None:
        """Before `evaluate`, and before a validation's figures."""

    def on_test_end(self, logs: Logs = None) -> None:
        """With those figures."""

    def on_predict_begin(self, logs: Logs = None) -> None:
        """Before `predict`."""

    def on_predict_end(self, logs: Logs = None) -> None:
        """After `predict`."""


class LambdaCallback(Callback):
    """Takes hooks as functions: `LambdaCallback(on_epoch_end=lambda epoch, logs: ...)`."""

    def __init__(self, **hooks: Callable[..., Any] | None) -> None:
        for name, hook in hooks.items():
            if not (name.startswith("on_") and hasattr(Callback, name)):
                refuse_others("LambdaCallback", {name: hook}, {})
            if hook is not None:
                setattr(self, name, hook)


class History(Callback):
    """What `fit` returns. `history` has a list for each figure, with a value for an epoch."""

    def __init__(self) -> None:
        self.epoch: list[int] = []
        self.history: dict[str, list[Any]] = {}

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.epoch.append(epoch)
        for name, value in (logs or {}).items():
            self.history.setdefault(name, []).append(value)


class _Monitor(Callback):
    """Follows one figure, and knows its best value."""

    def __init__(self, monitor: str, mode: str, min_delta: float, verbose: int) -> None:
        if mode not in ("auto", "min", "max"):
            raise InvalidArgument(f"mode is {mode!r}; use 'auto', 'min' or 'max'")
        self.monitor, self.mode, self.verbose = monitor, mode, verbose
        self.min_delta = abs(real("min_delta", min_delta))
        self.best: float | None = None

    def _current(self, logs: Logs) -> Any:
        """None in an epoch that was not validated."""
        found = logs or {}
        known = self.monitor in found or self.monitor in self._logged_names
        if not known:
            raise InvalidArgument(
                f"{type(self).__name__} monitors '{self.monitor}', but the figures are "
                f"{', '.join(found)}; name one of those, or give fit validation data"
            )
        return found.get(self.monitor)

    def _beats(self, value: float, other: float | None) -> bool:
        if self.mode == "auto" and self.monitor not in self._logged_names:
            raise InvalidArgument(f"is a higher '{self.monitor}' better? Set mode")
        is_loss = self.monitor in ("loss", "val_loss")
        sign = -1 if self.mode == "min" or (self.mode == "auto" and is_loss) else 1
        return other is None or sign * (value - other) > self.min_delta

    def _say(self, epoch: int, text: str) -> None:
        if self.verbose:
            print(f"Epoch {epoch + 1}: {text}", flush=True)


class EarlyStopping(_Monitor):
    """Ends a fit after `patience` epochs with no improvement."""

    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
        start_from_epoch: int = 0,
    ) -> None:
        super().__init__(monitor, mode, min_delta, verbose)
        self.patience = whole("patience", patience, 0)
        self.baseline, self.restore_best_weights = baseline, restore_best_weights
        self.start_from_epoch = whole("start_from_epoch", start_from_epoch, 0)
        self.on_train_begin()

    def on_train_begin(self, logs: Logs = None) -> None:
        self.wait = self.stopped_epoch = self.best_epoch = 0
        self.best = None
        self.best_weights: list[Any] | None = None

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        current = self._current(logs)
        if current is None or epoch < self.start_from_epoch:
            return
        self.wait += 1
        if self._beats(current, self.best):
            self.best, self.best_epoch = current, epoch
            if self.restore_best_weights:
                self.best_weights = self.model.get_weights()
            if self._beats(current, self.baseline):
                self.wait = 0
        elif self.wait >= self.patience and epoch > 0:
            self.stopped_epoch = epoch
            self.model.stop_training = True
            self._say(epoch, "early stopping")

    def on_train_end(self, logs: Logs = None) -> None:
        if self.best_weights is not None:
            self._say(self.best_epoch, "restoring the weights of this epoch, the best")
            self.model.set_weights(self.best_weights)


class ReduceLROnPlateau(_Monitor):
    """Multiplies the learning rate by `factor` after `patience` epochs with no improvement."""

    def __init__(
        self,
        monitor: str = "val_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 0,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0.0,
    ) -> None:
        super().__init__(monitor, mode, min_delta, verbose)
        if not 0 <= real("factor", factor) < 1:
            raise InvalidArgument(f"factor is {factor}; it must be from 0 to below 1")
        self.factor, self.min_lr = factor, real("min_lr", min_lr)
        self.patience = whole("patience", patience, 0)
        self.cooldown = whole("cooldown", cooldown, 0)
        self.on_train_begin()

    def on_train_begin(self, logs: Logs = None) -> None:
        self.best = None
        self.wait = self.cooldown_counter = 0

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        current = self._current(logs)
        rate = float(self.model.optimizer.learning_rate)
        if logs is not None:
            logs["learning_rate"] = rate
        if current is None:
            return
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            self.wait = 0
        if self._beats(current, self.best):
            self.best, self.wait = current, 0
        elif self.cooldown_counter == 0:
            self.wait += 1
            if self.wait >= self.patience and rate > self.min_lr:
                rate = max(rate * self.factor, self.min_lr)
                self.model.optimizer.learning_rate = rate
                self.cooldown_counter, self.wait = self.cooldown, 0
                self._say(epoch, f"reducing the learning rate to {rate:g}")


class ModelCheckpoint(_Monitor):
    """Saves after each epoch, or each best one. `filepath` may hold {epoch} and {val_loss}."""

    def __init__(
        self,
        filepath: str | os.PathLike[str],
        monitor: str = "val_loss",
        verbose: int = 0,
        save_best_only: bool = False,
        save_weights_only: bool = False,
        mode: str = "auto",
        *,
        initial_value_threshold: float | None = None,
        **others: Any,
    ) -> None:
        refuse_others("ModelCheckpoint", others, {"save_freq": ("epoch",)})
        super().__init__(monitor, mode, 0, verbose)
        self.filepath = os.fspath(filepath)
        self.save_best_only, self.save_weights_only = save_best_only, save_weights_only
        self.best = initial_value_threshold

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        current = self._current(logs) if self.save_best_only else None
        if self.save_best_only and (
            current is None or not self._beats(current, self.best)
        ):
            self._say(epoch, f"{self.monitor} did not improve")
            return
        fields = {**(logs or {}), "epoch": epoch + 1}
        try:
            path = Path(self.filepath.format(**fields))
        except (LookupError, ValueError):
            raise InvalidArgument(
                f"filepath is {self.filepath!r}; in braces it may name {', '.join(fields)}"
            ) from None
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        self.model.save(path, include_optimizer=not self.save_weights_only)
        self.best = current
        self._say(epoch, f"saved the model to {path}")


class LearningRateScheduler(Callback):
    """Sets each epoch's learning rate to `schedule(epoch, rate)` or `schedule(epoch)`."""

    def __init__(self, schedule: Callable[..., float], verbose: int = 0) -> None:
        self.schedule, self.verbose = schedule, verbose

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        arguments: tuple[float, ...] = epoch, float(self.model.optimizer.learning_rate)
        try:
            signature(self.schedule).bind(*arguments)
        except TypeError:
            arguments = (epoch,)
        self.model.optimizer.learning_rate = self.schedule(*arguments)
        if self.verbose:
            rate = self.model.optimizer.learning_rate
            print(
                f"Epoch {epoch + 1}: setting the learning rate to {rate:g}", flush=True
            )

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if logs is not None:
            logs["learning_rate"] = float(self.model.optimizer.learning_rate)


class CSVLogger(Callback):
    """Writes a row for each epoch. With `append`, it keeps to the columns that the file has."""

    def __init__(
        self,
        filename: str | os.PathLike[str],
        separator: str = ",",
        append: bool = False,
    ) -> None:
        self.filename, self.sep, self.append = os.fspath(filename), separator, append
        self.keys: list[str] | None = None

    def on_train_begin(self, logs: Logs = None) -> None:
        self.keys = None
        with self._open("a" if self.append else "w"):
            pass  # So that a path that cannot be written fails before any training.

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        found = logs or {}
        if self.keys is None:
            self.keys = self._columns_for(sorted({*found, *self._logged_names}))
        self._write([epoch, *(found.get(key, "NA") for key in self.keys)])

    def _columns_for(self, names: list[str]) -> list[str]:
        """Those after `epoch` in the file's header, which it writes if there is none."""
        header = None
        if self.append:
            with self._open("r") as file:
                header = next(csv.reader(file, delimiter=self.sep), None)
        if header is None:
            # As Keras does, it keeps room for a later fit's validation.
            spare = [] if "val_loss" in names else [f"val_{name}" for name in names]
            header = ["epoch", *names, *spare]
            self._write(header)
        for name in names:
            if name not in header:
                raise FileError(
                    f"'{self.filename}' has no column for {name}; log this fit to another file"
                )
        return header[1:]

    def _write(self, row: list[Any]) -> None:
        with self._open("a") as file:
            csv.writer(file, delimiter=self.sep).writerow(row)

    @contextmanager
    def _open(self, mode: str) -> Iterator[IO[Any]]:
        with (
            _writing(self.filename),
            open(self.filename, mode, newline="", encoding="utf-8") as file,
        ):
            yield file


__getattr__ = missing_names(__name__)
