"""Convoy's own calls: training on files, and using a saved model."""

from __future__ import annotations

import ctypes
import functools
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from ctypes import c_size_t
from typing import TYPE_CHECKING, Any, NamedTuple, Union

import numpy as np

from . import _library as c
from ._arrays import Array, Shape, as_array, as_inputs, is_batch_of, packed
from ._calls import Handle, SlowCall, call
from ._checks import missing_attribute, whole
from ._devices import announce, device_options
from ._native import (
    Json,
    NativeModel,
    address_of,
    copy_from,
    decode_json,
    encode_json,
    model_options,
)
from ._progress import ProgressLine, figures, printable
from .errors import Error, FileError, InvalidArgument
from .keras._saving import lacks_pixel_range, model_from_source

Path = Union[str, "os.PathLike[str]"]
_NO_PIXEL_RANGE = (
    "the model does not say which input stands for white, so it takes no pictures. Before "
    "saving it, set model.pixel_range: 1 if the script divides pixels by 255, or 255 if it "
    "leaves them. Or give a float array, scaled as the script scaled its training data"
)
# The settings of `train` that only some kinds of training take. The library says of a refused
# setting that it "is unknown or has no use"; one that is not listed here is simply unknown.
_DEPENDENT = (
    "batch_size",
    "early_stopping",
    "epochs",
    "fine_tune",
    "flip",
    "freeze",
    "label_smoothing",
    "learning_rate",
    "model",
    "optimizer",
    "schedule",
    "shift",
    "validation_split",
    "weight_decay",
    "weights",
)


class Prediction(NamedTuple):
    """A sample's likeliest class. `input` is its file, or its number in an array."""

    input: str
    label: str
    confidence: float


class Model:
    """A trained network with its preprocessing, from `convoy.load` or `convoy.train`."""

    def __init__(self, native: NativeModel) -> None:
        self._native = native
        self.history: list[dict[str, float]] = []
        """From `train`: each epoch's figures."""
        self.test: dict[str, float] | None = None
        """From `train`: the loss and accuracy on the test set."""
        self.likely_wrong_labels: list[dict[str, str]] = []
        """From `train` with `pretrained`: the training images to check."""

    if not TYPE_CHECKING:  # So that a type checker still finds a misspelt name.
        __getattr__ = missing_attribute

    def __reduce__(self) -> tuple[Any, ...]:
        public = {key: value for key, value in vars(self).items() if key[0] != "_"}
        return _open, (self._native.to_bytes(),), public

    @property
    def input_shape(self) -> Shape:
        """One sample's."""
        return self._native.input_shape

    @property
    def class_names(self) -> list[str]:
        """The classes' numbers if they have no names, and empty for a regression."""
        names, classes = (
            self._native.facts["class_names"],
            self._native.facts["classes"],
        )
        return list(names) if names else [str(label) for label in range(classes)]

    @property
    def device(self) -> str:
        """Where it runs, and why not on a GPU."""
        return str(self._native.facts["device_text"])

    def summary(self) -> None:
        """Prints the layers, their shapes and their parameters."""
        print(printable(self._native.facts["summary"]), end="")

    def predict(self, inputs: Any, *, invert: bool = False) -> Array:
        """The last layer's output, with a row for each sample.

        `inputs` is a path or a list of them: images, folders, tables or .npy files. Or it
        is an array. For a model of pixels, uint8 arrays are grey, RGB or RGBA pictures of
        any size, and get the same answer as their files. Any other array holds samples
        of `input_shape`, which you scale as you scaled the training data. `invert` swaps
        light and dark.
        """
        inputs = list(inputs) if isinstance(inputs, Iterator) else inputs
        names, outputs = self._run(inputs, invert)
        # A row of a table or an array is named "file:number".
        answered = {*names, *(name.rpartition(":")[0] for name in names)}
        for item in inputs if isinstance(inputs, (list, tuple)) else ():
            is_file = isinstance(item, (str, os.PathLike)) and os.path.isfile(item)
            if is_file and os.fsencode(item).decode(errors="replace") not in answered:
                raise FileError(
                    f"'{item}' could not be read, so the rows would not match the files; "
                    "leave it out, or use classify, which names each answer"
                )
        return outputs

    def classify(self, inputs: Any, *, invert: bool = False) -> list[Prediction]:
        """Each sample's likeliest class. It takes what `predict` takes."""
        inputs = list(inputs) if isinstance(inputs, Iterator) else inputs
        names, outputs = self._run(inputs, invert)
        rows = np.empty((len(outputs), self._native.facts["classes"]), np.float32)
        given = self._native.handle, address_of(outputs), c_size_t(outputs.size)
        call("model_class_probabilities", *given, address_of(rows), c_size_t(rows.size))
        if not np.isfinite(rows).all():
            raise InvalidArgument("an output is not finite; check the inputs' scale")
        labels = self.class_names
        return [
            Prediction(name, labels[int(row.argmax())], float(row.max()))
            for name, row in zip(names, rows)
        ]

    def save(self, path: Path) -> None:
        """Writes a model file, for `convoy.load`, the programs or the libraries."""
        self._native.save(path)

    def export_onnx(self, path: Path) -> None:
        """Writes an ONNX file, which takes what the model takes as a float array."""
        self._native.export_onnx(path)

    def to_keras(self) -> Any:
        """The network and its weights as a Keras model, with any scaling as layers."""
        return model_from_source(self._native.to_bytes(), compile=False).to_keras()

    def _run(self, inputs: Any, invert: bool) -> tuple[list[str], Array]:
        """Where the library's advice is for C++, it gives Python's."""
        try:
            return self._outputs_for(inputs, invert)
        except Error as error:
            said = str(error)
            if "holds pixels, but" in said and lacks_pixel_range(self._native):
                said = f"{said.partition('holds pixels')[0]}holds pixels, but {_NO_PIXEL_RANGE}"
            said = said.partition(", or set ModelOptions::")[0]
            error.args = (said,)
            raise

    def _outputs_for(self, inputs: Any, invert: bool) -> tuple[list[str], Array]:
        several = isinstance(inputs, (list, tuple)) and len(inputs) > 0
        items = inputs if several else [inputs]
        if all(isinstance(item, (str, os.PathLike)) for item in items):
            return self._predict_files(items, invert)
        arrays = [
            as_array(item, "inputs") for item in items if hasattr(item, "__array__")
        ]
        are_bytes = len(arrays) == len(items) and all(
            a.dtype == np.uint8 for a in arrays
        )
        if are_bytes and self._is_image() and lacks_pixel_range(self._native):
            raise InvalidArgument(f"inputs is uint8, but {_NO_PIXEL_RANGE}")
        if are_bytes and self._takes_pictures():
            outputs = np.concatenate(
                [self._predict_pictures(a, invert) for a in arrays]
            )
        elif invert:
            raise InvalidArgument(
                "invert needs image files or uint8 pictures; remove it"
            )
        else:
            array = as_array(inputs, "inputs")
            one = not is_batch_of(array, self.input_shape)
            one = one and is_batch_of(array[None], self.input_shape)
            samples = as_inputs(
                array[None] if one else array, self.input_shape, "inputs"
            )
            outputs = self._native.predict(samples)
        return [str(number) for number in range(len(outputs))], outputs

    def _is_image(self) -> bool:
        return len(self.input_shape) == 2 or self.input_shape[2:] in ((1,), (3,))

    def _takes_pictures(self) -> bool:
        facts = self._native.facts
        how = facts["preprocessing"]
        # Bytes from 0 to 16, say, are samples like the training data, and not dark pictures.
        dim_bytes = how.get("pixel_bits") == 8 and how.get("pixel_range", 255) != 255
        return self._is_image() and how.get("pixel_range") != 0 and not dim_bytes

    def _predict_pictures(self, array: Array, invert: bool) -> Array:
        facts = self._native.facts
        if is_batch_of(array, self.input_shape):
            array = array.reshape(-1, *(*self.input_shape, 1)[:3])
            as_they_are = abs(255 * facts["input_scale"] - 1) < 1e-6 and not invert
            if as_they_are and not facts["preprocessing"].get("short_side"):
                return self._native.predict(packed(array, "uint8"))
        elif array.ndim == 2:
            array = array[None, ..., None]
        elif array.ndim == 3 and array.shape[2] in c.PIXEL_FORMATS:
            array = array[None]
        if array.ndim != 4 or array.shape[3] not in c.PIXEL_FORMATS:
            raise InvalidArgument(
                f"inputs has the shape {array.shape}; give pictures as height x width x "
                "1, 3 or 4 channels, or a batch or a list of those"
            )
        outputs = np.empty((len(array), self._native.output_size), np.float32)
        for picture, row in zip(array, outputs):
            pixels = packed(picture, "uint8")
            height, width, channels = pixels.shape
            layout = height, width, 0, c.PIXEL_FORMATS[channels], bool(invert)
            given = (
                self._predictor,
                c.Image(pixels.ctypes.data, *layout),
                address_of(row),
            )
            c.call_here("predictor_predict_image", *given, c_size_t(row.size))
        return outputs

    @functools.cached_property
    def _predictor(self) -> Handle:
        predictor = Handle("predictor")
        call("predictor_from_model", self._native.handle, predictor.result)
        return predictor

    def _predict_files(
        self, paths: Sequence[Path], invert: bool
    ) -> tuple[list[str], Array]:
        texts = (ctypes.c_char_p * len(paths))(*map(c.encode_path, paths))
        outputs, count, text, slow = Handle(""), c_size_t(), Handle(""), SlowCall()
        given = texts, c_size_t(len(paths)), encode_json({"invert": bool(invert)})
        results = outputs.result, ctypes.byref(count), text.result
        slow.run(
            "model_predict_files", self._native.handle, *given, slow.control, *results
        )
        report = decode_json(text)
        for note in report["notes"]:
            if not note.startswith("Resized"):
                warnings.warn(note, stacklevel=5)
        if 10 * report["opposite_backgrounds"] > len(report["names"]):
            warnings.warn(
                "light and dark are the other way round than in the training images; "
                f"pass invert={not invert}",
                stacklevel=5,
            )
        rows = copy_from(outputs.address, count.value, "float32")
        return report["names"], rows.reshape(-1, self._native.output_size)


def load(path: Path) -> Model:
    """Opens any Convoy model file, to predict or to export."""
    c.encode_path(path)  # Bytes would be taken for a file's content.
    return _open(path)


def _open(source: Path | bytes) -> Model:
    native = NativeModel.open(source, **device_options())
    announce(native)
    return Model(native)


class _Reporter:
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        self.line = ProgressLine(verbose)
        self.history: list[dict[str, float]] = []

    def __call__(self, progress: c.Progress) -> None:
        logs = {"accuracy": progress.accuracy, "loss": progress.loss}
        if progress.event == c.EPOCH_BEGAN:
            self.line.start()
        elif progress.event == c.STEPS_TAKEN:
            self.line.show(progress.done, progress.total, figures(logs))
        elif progress.event == c.EPOCH_ENDED:
            if progress.validation_samples:
                logs["val_accuracy"] = progress.validation_accuracy
                logs["val_loss"] = progress.validation_loss
            self.history.append(logs)
            self.say(f"Epoch {progress.epoch} - {progress.seconds:.1f}s{figures(logs)}")
        elif self.verbose:
            self.line.show_work(progress)

    def say(self, text: str) -> None:
        self.line.clear()
        if self.verbose:
            print(printable(text), flush=True)


def train(
    data: Path,
    *,
    pretrained: bool | Path = False,
    fine_tune: bool | str = False,
    image_size: int | Sequence[int] | None = None,
    seed: int = 0,
    verbose: bool = True,
    **settings: Any,
) -> Model:
    """Trains a classifier as `convoy train` does, with settings that suit the data.

    `data` is a folder with a folder of images for each class, any other set that Convoy
    reads, or a name such as "mnist". `pretrained` is True or a network's name: a new head
    is then fitted on that ImageNet network, and `fine_tune` (True or "all") trains its
    layers too. Other `settings`, such as epochs=10 or flip="horizontal", are listed in
    docs/c-api.md. After Ctrl-C in an epoch, the exception's `model` is the model so far.
    """
    asked: Json = {key: value for key, value in settings.items() if value is not None}
    if pretrained:
        asked["pretrained"] = "" if pretrained is True else pretrained
    if fine_tune:
        asked["fine_tune"] = "later" if fine_tune is True else fine_tune
    if image_size is not None:
        asked["image_size"] = (
            [image_size] * 2 if np.ndim(image_size) == 0 else image_size
        )
    options = model_options(**device_options(), seed=whole("seed", seed, 0, 2**64 - 1))
    reporter = _Reporter(verbose)
    handle, text, slow = Handle("model"), Handle(""), SlowCall(reporter)
    given = c.encode_path(data), encode_json(asked), options, slow.control
    try:
        slow.run("train", *given, handle.result, text.result)
    except KeyboardInterrupt as interrupt:
        if handle.address:
            vars(interrupt)["model"] = Model(NativeModel(handle))
        raise
    except InvalidArgument as error:
        unknown = re.search(r"'(\w+)' is unknown( or has no use[^;]*);", str(error))
        if unknown and unknown[1] not in _DEPENDENT:
            error.args = (str(error).replace(unknown[2], ""),)
        raise
    finally:
        reporter.line.clear()

    model, report = Model(NativeModel(handle)), decode_json(text)
    model.history, model.test = reporter.history, report["test"]
    model.likely_wrong_labels = report["likely_wrong_labels"]
    if model.likely_wrong_labels:
        count = len(model.likely_wrong_labels)
        reporter.say(f"Labels that look wrong: {count}; see likely_wrong_labels.")
    if model.test:
        reporter.say(f"On the test set{figures(model.test)}")
    return model
