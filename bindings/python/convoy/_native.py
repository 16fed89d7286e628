"""The C API's models and data, with NumPy arrays and dictionaries."""

from __future__ import annotations

import ctypes
import json
import math
import os
from collections.abc import Callable
from ctypes import c_double, c_size_t
from typing import Any

import numpy as np

from ._arrays import Array
from ._calls import Handle, SlowCall, call
from ._library import TYPES, Metrics, ModelOptions, Progress, Samples, encode_path
from .errors import InvalidArgument

Json = dict[str, Any]
# For a model that only holds weights: it seeks no GPU and starts no thread.
WITHOUT_DEVICE = {"device": "reference", "threads": 1}


def encode_json(value: Json | None) -> bytes | None:
    def plain(other: Any) -> Any:
        if isinstance(other, (np.generic, np.ndarray)):
            return other.tolist()
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        raise InvalidArgument(f"{other!r} is no setting; give a number or a string")

    try:
        text = json.dumps(value, default=plain, allow_nan=False)
    except InvalidArgument:
        raise
    except ValueError:
        raise InvalidArgument(f"every number must be finite in {value}") from None
    return None if value is None else text.encode()


def decode_json(text: Handle) -> Json:
    value: Json = json.loads(ctypes.string_at(text.address))
    return value


def describe(name: str, *arguments: Any) -> Json:
    text = Handle("")
    call(name, *arguments, text.result)
    return decode_json(text)


def address_of(array: Array) -> Any:
    """The pointer keeps the array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)


def copy_from(address: int | None, count: int, kind: str) -> Array:
    array = np.empty(count, kind)
    ctypes.memmove(array.ctypes.data, address or 0, array.nbytes)
    return array


def samples_of(inputs: Array, labels: Array | None = None) -> Samples:
    samples = Samples(inputs.ctypes.data, inputs.size, TYPES[inputs.dtype.name])
    if labels is not None:
        samples.labels = labels.ctypes.data
        samples.label_count = labels.size
        samples.label_type = TYPES[labels.dtype.name]
    samples.arrays = inputs, labels  # Keeps them alive.
    return samples


def model_options(
    device: str,
    optimizer: Json | None = None,
    loss: Json | None = None,
    more: Json | None = None,
    **numbers: Any,
) -> ModelOptions:
    """`more` has the options with no field of their own, such as the frozen layers."""
    return ModelOptions(
        device.encode(),
        optimizer=encode_json(optimizer),
        loss=encode_json(loss),
        more=encode_json(more),
        **numbers,
    )


class NativeModel:
    """A convoy_model. `facts` is its description when it was made."""

    def __init__(self, handle: Handle) -> None:
        self.handle = handle
        self.facts = describe("model_describe", handle)
        self.input_shape = tuple(self.facts["input_shape"])
        self.output_size: int = math.prod(self.facts["output_shape"])
        self._shapes = {each["name"]: each["shape"] for each in self.facts["weights"]}

    @classmethod
    def create(cls, architecture: Json, **options: Any) -> NativeModel:
        return cls._make(options, "model_from_json", encode_json(architecture))

    @classmethod
    def open(
        cls, source: str | os.PathLike[str] | bytes, **options: Any
    ) -> NativeModel:
        """From a file, or from a file's content."""
        if isinstance(source, bytes):
            return cls._make(options, "model_from_bytes", source, c_size_t(len(source)))
        return cls._make(options, "model_load", encode_path(source))

    @classmethod
    def _make(cls, options: Json, name: str, *arguments: Any) -> NativeModel:
        handle = Handle("model")
        SlowCall().run(name, *arguments, model_options(**options), handle.result)
        return cls(handle)

    def weights(self) -> dict[str, Array]:
        """In the order of the layers."""
        sizes = [math.prod(shape) for shape in self._shapes.values()]
        flat = np.empty(sum(sizes), np.float32)
        call(
            "model_get_weights",
            self.handle,
            None,
            address_of(flat),
            c_size_t(flat.size),
        )
        parts = np.split(flat, np.cumsum(sizes, dtype=np.int64)[:-1])
        return {
            name: part.reshape(shape)
            for (name, shape), part in zip(self._shapes.items(), parts)
        }

    def set_weights(self, weights: dict[str, Array]) -> None:
        parts = [weights[name].ravel() for name in self._shapes]
        flat = np.concatenate([np.empty(0, np.float32), *parts], dtype=np.float32)
        call(
            "model_set_weights",
            self.handle,
            None,
            address_of(flat),
            c_size_t(flat.size),
        )

    def set_learning_rate(self, rate: float) -> None:
        call("model_set_learning_rate", self.handle, c_double(rate))

    def set_loss(self, loss: Json) -> None:
        call("model_set_loss", self.handle, encode_json(loss))

    def train_on_batch(self, inputs: Array, labels: Array) -> Metrics:
        metrics = Metrics()
        samples = samples_of(inputs, labels)
        SlowCall().run("model_train_on_batch", self.handle, samples, metrics)
        return metrics

    def evaluate(self, inputs: Array, labels: Array) -> Metrics:
        metrics, slow = Metrics(), SlowCall()
        samples = samples_of(inputs, labels)
        slow.run("model_evaluate", self.handle, samples, slow.control, metrics)
        return metrics

    def predict(
        self, inputs: Array, on_progress: Callable[[Progress], None] | None = None
    ) -> Array:
        outputs = np.empty((len(inputs), self.output_size), np.float32)
        slow = SlowCall(on_progress)
        given = self.handle, samples_of(inputs), slow.control
        slow.run("model_predict", *given, address_of(outputs), c_size_t(outputs.size))
        return outputs

    def save(self, path: str | os.PathLike[str], with_optimizer: bool = False) -> None:
        call("model_save", self.handle, encode_path(path), with_optimizer)

    def to_bytes(self, with_optimizer: bool = False) -> bytes:
        memory, size = Handle(""), c_size_t()
        results = memory.result, ctypes.byref(size)
        call("model_to_bytes", self.handle, with_optimizer, *results)
        return copy_from(memory.address, size.value, "uint8").tobytes()

    def export_onnx(self, path: str | os.PathLike[str]) -> None:
        call("model_export_onnx", self.handle, encode_path(path))


def load_named_set(
    name: str, on_progress: Callable[[Progress], None]
) -> list[tuple[Array, Array]]:
    """The training set and the test set, each as images and labels."""
    data, slow = Handle("data"), SlowCall(on_progress)
    settings = encode_json({"named": True})
    slow.run("data_load", name.encode(), settings, slow.control, data.result)
    shape = describe("data_describe", data)["sample_shape"]
    sets = Samples(), Samples()
    call("data_samples", data, *sets)
    kinds = {number: kind for kind, number in TYPES.items()}
    result = []
    for each in sets:
        images = copy_from(each.inputs, each.input_count, kinds[each.input_type])
        labels = copy_from(each.labels, each.label_count, "int32")
        result.append((images.reshape(-1, *shape), labels))
    return result
