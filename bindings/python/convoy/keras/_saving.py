"""Models as Convoy's model files. The layers as a script wrote them go in the metadata."""

from __future__ import annotations

import json
import os
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from .._checks import real
from .._library import encode_path
from .._native import WITHOUT_DEVICE, Json, NativeModel, encode_json
from ..errors import FileError, InvalidArgument
from ._config import model_from
from ._engine import Engine
from ._graph import Layer, serialise
from ._native_layers import model_from_native
from .layers import Normalization, Rescaling

if TYPE_CHECKING:
    from ._model import Model

_METADATA_KEY = "keras"
_KERAS_MAGIC = b"PK\x03\x04", b"\x89HDF"


def _pixel_range(model: Model) -> float:
    """The input that stands for white, or 0 if the inputs are not known to be pixels."""
    if model.pixel_range is not None:
        return real("pixel_range", model.pixel_range)
    if len(model.input.sample_shape) == 1:
        return 0
    acting = (layer for layer in model._with_inner_layers() if layer._calls)
    for layer in acting:
        if isinstance(layer, Rescaling):
            white = np.round(1 / np.maximum(layer.scale, 1e-9), 3)
            return (
                255
                if np.isin(white, (127.5, 128, 255, 256)).all()
                else model._trained_range
            )
        if not (
            layer._is_random or hasattr(layer, "layers") or not layer.output.inputs
        ):
            break
    return model._trained_range


def _fingerprint(native: NativeModel) -> int:
    """Tells whether a program has since changed the layers and kept the metadata."""
    return zlib.crc32(json.dumps(native.facts["architecture"], sort_keys=True).encode())


def _host_layers(model: Model) -> list[Layer]:
    return [
        layer
        for layer in model._with_inner_layers()
        if isinstance(layer, Normalization)
    ]


def _labelled_copy(model: Model, with_optimizer: bool) -> NativeModel:
    engine = model._ready_engine()
    white = _pixel_range(model)
    record = {
        "model": serialise(model),
        "compile": model._compiled and model._compiled.get_config(),
        "has_optimizer": with_optimizer,
        "normalizations": [layer.get_weights() for layer in _host_layers(model)],
        "pixel_range": model.pixel_range,
        "trained_range": model._trained_range,
        "fingerprint": _fingerprint(engine.native),
    }
    # Readers bring white to 1 / input_scale. The deviation then undoes that scale.
    preprocessing: Json = {"pixel_range": white}
    if white not in (0, 1):
        channels = model.input.sample_shape[-1]
        preprocessing.update(mean=[0] * channels, deviation=[1 / white] * channels)
    metadata = {_METADATA_KEY: (encode_json(record) or b"").decode()}
    return NativeModel.open(
        engine.native.to_bytes(with_optimizer),
        **WITHOUT_DEVICE,
        input_scale=1 / (white or 1),
        loss=engine.plan.loss,
        more={"preprocessing": preprocessing, "metadata": metadata},
    )


def save(model: Model, path: Any, overwrite: bool, include_optimizer: bool) -> None:
    if not overwrite and os.path.lexists(encode_path(path)):
        raise FileError(f"'{path}' exists, and overwrite is False")
    with_optimizer = bool(include_optimizer and model._compiled)
    _labelled_copy(model, with_optimizer).save(path, with_optimizer)


def to_bytes(model: Model) -> bytes:
    with_optimizer = model._compiled is not None
    return _labelled_copy(model, with_optimizer).to_bytes(with_optimizer)


def _open(source: Any) -> NativeModel:
    try:
        return NativeModel.open(source, **WITHOUT_DEVICE)
    except FileError:
        if isinstance(source, bytes) or not os.path.isfile(source):
            raise
        with open(source, "rb") as file:
            if file.read(4) not in _KERAS_MAGIC:
                raise
    raise FileError(
        f"'{source}' is not Convoy's; if Keras wrote it, open it with Keras and pass the "
        "model to convoy.from_keras"
    )


def _record_in(native: NativeModel) -> Json | None:
    record: Json = json.loads(native.facts["metadata"].get(_METADATA_KEY, "{}"))
    return record if record.get("fingerprint") == _fingerprint(native) else None


def model_from_source(source: Any, compile: bool = True) -> Model:
    """From a file, or from a file's content."""
    native = _open(source)
    record = _record_in(native)
    if record is None:
        return model_from_native(native)
    model = model_from(record["model"])
    for layer, values in zip(_host_layers(model), record["normalizations"]):
        layer.set_weights(values)
    _take_weights(model, native)
    model.pixel_range, model._trained_range = (
        record["pixel_range"],
        record["trained_range"],
    )
    if compile and record["compile"]:
        model.compile(**record["compile"])
        if record["has_optimizer"]:
            model._engine = Engine(model._plan(model._compiled), source)
    return model


def _take_weights(model: Model, native: NativeModel) -> None:
    by_layer: dict[str, list[Any]] = {}
    for name, values in native.weights().items():
        by_layer.setdefault(name.rpartition(".")[0], []).append(values)
    for layer, names in model._plan(None).names_of.items():
        layer.set_weights(
            [values for name in names for values in by_layer.get(name, ())]
        )


def load_weights(model: Model, path: Any) -> None:
    encode_path(path)
    try:
        model.set_weights(model_from_source(path, compile=False).get_weights())
    except InvalidArgument as error:
        raise InvalidArgument(f"'{path}' holds other layers: {error}") from None
