"""Models as Convoy's model files. The layers as a script wrote them go in the metadata."""

from __future__ import annotations

import json
import os
import zlib
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._arrays import Shape
from .._checks import real
from .._library import encode_path
from .._native import WITHOUT_DEVICE, Json, NativeModel, encode_json
from ..errors import FileError, InvalidArgument
from ._config import model_from
from ._engine import Engine
from ._graph import SQUARED_ERROR, Layer, serialise
from ._native_layers import model_from_native
from .layers import Normalization, Rescaling

if TYPE_CHECKING:
    from ._model import Model

_METADATA_KEY = "keras"
_KERAS_MAGIC = b"PK\x03\x04", b"\x89HDF"


class Origin(NamedTuple):
    """What a loaded file held beside the layers, for `save` to write again."""

    preprocessing: Json  # Less the mean and deviation, which layers now apply.
    input_scale: float
    metadata: dict[str, str]
    pixel_range: float | None  # As the script that saved it set it.
    # The class names and the loss hold only while the model ends as it did: in `head`.
    class_names: list[str]
    loss: str
    head: tuple[Shape, str | None]  # The output's shape and final activation.


def _head(model: Model) -> tuple[Shape, str | None]:
    return model.output.sample_shape, model._plan(None).final_activation


def _origin_of(model: Model, facts: Json, pixel_range: float | None = None) -> Origin:
    how = facts["preprocessing"]
    return Origin(
        {key: how[key] for key in how if key not in ("mean", "deviation")},
        facts["input_scale"],
        facts["metadata"],
        pixel_range,
        facts["class_names"],
        facts["loss"]["kind"],
        _head(model),
    )


def _stated_white(model: Model) -> float | None:
    """The input that stands for white, if the script says. Training data never decide it."""
    if model.pixel_range is not None:
        return real("pixel_range", model.pixel_range)
    if model._origin or len(model.input.sample_shape) == 1:
        return None
    acting = (layer for layer in model._with_inner_layers() if layer._calls)
    for layer in acting:
        if isinstance(layer, Rescaling):
            white = np.round(1 / np.maximum(layer.scale, 1e-9), 3)
            return 255 if np.isin(white, (127.5, 128, 255, 256)).all() else None
        if not (
            layer._is_random or hasattr(layer, "layers") or not layer.output.inputs
        ):
            break
    return None


def _preprocessing(model: Model) -> tuple[Json, float]:
    """And the input scale. A pixel range of 0 makes readers refuse pictures."""
    origin, white = model._origin, _stated_white(model)
    how: Json = dict(origin.preprocessing) if origin else {"pixel_range": 0}
    scale = origin.input_scale if origin else 1
    if white is not None:
        how["pixel_range"], scale = white, 1 / (white or 1)
        how.pop("pixel_bits", None)
    # The input scale tells readers what white is, but the library also multiplies by it.
    # These layers take unscaled inputs, so an equal deviation divides it out again.
    if scale != 1:
        channels = model.input.sample_shape[-1]
        how.update(mean=[0] * channels, deviation=[scale] * channels)
    return how, scale


def lacks_pixel_range(native: NativeModel) -> bool:
    """Whether a Keras script saved it without saying what stands for white."""
    record = json.loads(native.facts["metadata"].get(_METADATA_KEY, "{}"))
    refuses = native.facts["preprocessing"].get("pixel_range") == 0
    return bool(refuses and record and record.get("pixel_range") is None)


def _fingerprint(native: NativeModel) -> int:
    """Tells whether a program has since changed the layers and kept the metadata."""
    return zlib.crc32(json.dumps(native.facts["architecture"], sort_keys=True).encode())


def _normalization_layers(model: Model) -> list[Layer]:
    """The library has no weights for these, so theirs go in the metadata."""
    return [
        layer
        for layer in model._with_inner_layers()
        if isinstance(layer, Normalization)
    ]


def _copy_for_saving(
    model: Model, include_optimizer: bool, refusal: str
) -> tuple[NativeModel, bool]:
    """With all that the file is to hold, and whether that includes the optimizer."""
    engine = model._engine_for_outputs(refusal)
    compiled = model._compiled if engine.plan.optimizer else None
    with_optimizer = bool(include_optimizer and compiled)
    record = {
        "model": serialise(model),
        "compile": compiled and compiled.get_config(),
        "has_optimizer": with_optimizer,
        "normalizations": [
            layer.get_weights() for layer in _normalization_layers(model)
        ],
        "pixel_range": model.pixel_range,
        "augmentation_keeps_targets": bool(model.augmentation_keeps_targets),
        "fingerprint": _fingerprint(engine.native),
    }
    preprocessing, scale = _preprocessing(model)
    origin, loss = model._origin, engine.plan.loss
    metadata = dict(origin.metadata) if origin else {}
    metadata[_METADATA_KEY] = (encode_json(record) or b"").decode()
    more: Json = {"preprocessing": preprocessing, "metadata": metadata}
    if origin and origin.head == _head(model):
        loss = loss if compiled else {"kind": origin.loss}
        if loss["kind"] != SQUARED_ERROR["kind"]:
            more["class_names"] = origin.class_names
    content = engine.native.to_bytes(with_optimizer)
    options = {"input_scale": scale, "loss": loss, "more": more}
    return NativeModel.open(content, **WITHOUT_DEVICE, **options), with_optimizer


def save(model: Model, path: Any, overwrite: bool, include_optimizer: bool) -> None:
    if not overwrite and os.path.lexists(encode_path(path)):
        raise FileError(f"'{path}' exists, and overwrite is False")
    refusal = f"'{path}' was not written"
    try:
        copy, with_optimizer = _copy_for_saving(model, include_optimizer, refusal)
    except FileError as error:  # It would name the copy in memory.
        cause = str(error).replace("'<model in memory>'", "the model")
        raise FileError(f"{refusal}: {cause}") from None
    copy.save(path, with_optimizer)


def to_bytes(model: Model) -> bytes:
    copy, with_optimizer = _copy_for_saving(model, True, "cannot copy the model")
    return copy.to_bytes(with_optimizer)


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
        model = model_from_native(native)
        model._origin = _origin_of(model, native.facts)
        return model
    model = model_from(record["model"])
    for layer, values in zip(_normalization_layers(model), record["normalizations"]):
        layer.set_weights(values)
    _take_weights(model, native)
    model.augmentation_keeps_targets = record.get("augmentation_keeps_targets", False)
    model._origin = _origin_of(model, native.facts, record["pixel_range"])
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


def _fixed_scalings(model: Model) -> list[Any]:
    """The numbers of each layer that scales the data and is not among the weights."""
    found = []
    for layer in model._with_inner_layers():
        if isinstance(layer, Rescaling):
            found.append(np.append(layer.scale, layer.offset))
        elif isinstance(layer, Normalization) and layer.variance is not None:
            found.append(np.append(np.asarray(layer.mean), layer.variance))
    return [each.astype("float32").tolist() for each in found]


def load_weights(model: Model, path: Any) -> None:
    encode_path(path)
    try:
        saved = model_from_source(path, compile=False)
        model.set_weights(saved.get_weights())
    except InvalidArgument as error:
        raise InvalidArgument(f"'{path}' holds other layers: {error}") from None
    # The file's preprocessing holds only for a model that takes the same inputs.
    same_shape = saved.input_shape == model.input_shape
    is_alike = same_shape and _fixed_scalings(saved) == _fixed_scalings(model)
    model._origin = saved._origin if is_alike else None
