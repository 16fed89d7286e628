"""convoy.keras layers for a model that the programs or the C++ library saved."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Shape
from .._native import Json, NativeModel
from ..errors import Unsupported
from . import _state, layers, regularizers
from ._graph import KerasTensor, Layer
from .layers._plain import ACTIVATIONS

if TYPE_CHECKING:
    from ._model import Model

_CLASSES = {
    "AveragePool2D": "AveragePooling2D",
    "BatchNorm": "BatchNormalization",
    "GlobalAveragePool2D": "GlobalAveragePooling2D",
    "MaxPool2D": "MaxPooling2D",
}
_FIELDS = {
    "kernel": "kernel_size",
    "shape": "target_shape",
    "size": "pool_size",
    "stride": "strides",
}
_ACTIVATION_LAYERS = {
    spec["kind"]: name for name, spec in ACTIVATIONS.values() if spec and len(spec) == 1
}
_AUGMENTING = "RandomFlip", "RandomShift"


def _layer_of(spec: Json, shape: Shape) -> Layer:
    kind: str = spec["kind"]
    given = {
        _FIELDS.get(k, k): v for k, v in spec.items() if k not in ("kind", "inputs")
    }
    given["name"] = given["name"].replace("/", "_")  # Keras takes no slash in a name.
    if kind in _ACTIVATION_LAYERS:
        return layers.Activation(_ACTIVATION_LAYERS[kind], **given)
    if kind == "RandomFlip":
        ways = [way for way in ("horizontal", "vertical") if given.pop(way)]
        if not ways:
            return layers.Activation("linear", **given)
        return layers.RandomFlip("_and_".join(ways), **given)
    if kind == "RandomShift":
        rows, columns = np.divide(given.pop("pixels"), shape[:2]).tolist()
        fill = "constant" if given.pop("fill") == "zeros" else "reflect"
        return layers.RandomTranslation(rows, columns, fill, "nearest", **given)

    kernel = "depthwise" if kind == "DepthwiseConv2D" else "kernel"
    if "initializer" in given:
        given[f"{kernel}_initializer"] = given.pop("initializer")
    if "l2" in given:
        given[f"{kernel}_regularizer"] = regularizers.L2(given.pop("l2"))
    if given.pop("whole_samples", False):
        given["noise_shape"] = (None, *[1] * len(shape))
    if given.get("strides") == [0, 0]:
        del given["strides"]
    if kind == "BatchNorm":
        given.setdefault("momentum", None)
    if _CLASSES.get(kind, kind) not in Layer.classes:
        raise Unsupported(
            f"the layer '{given['name']}', a {kind}, has no form in Keras"
        )
    layer: Layer = Layer.classes[_CLASSES.get(kind, kind)](**given)
    return layer


def model_from_native(native: NativeModel) -> Model:
    """It takes what the saved model takes, so its first layers do that model's scaling."""
    facts = native.facts
    how, weights = facts["preprocessing"], native.weights()
    for spec in facts["architecture"]["layers"]:
        _state.take_name(spec["name"])
    first = last = layers.Input(native.input_shape)
    if facts["input_scale"] != 1:
        last = layers.Rescaling(facts["input_scale"])(first)
    tensors: dict[str, KerasTensor] = {"input": last}
    images = {last: last}  # Each form of the image, and that form standardised.

    def standardised(tensor: KerasTensor) -> Any:
        if "mean" in how and images.get(tensor) is tensor:
            scale = 1 / np.array(how["deviation"])
            offset = -np.array(how["mean"]) * scale
            images[tensor] = layers.Rescaling(scale.tolist(), offset.tolist())(tensor)
        return images.get(tensor, tensor)

    for spec in facts["architecture"]["layers"]:
        inputs = [tensors[name] for name in spec.get("inputs", ())] or [last]
        layer = _layer_of(spec, inputs[0].sample_shape)
        if spec["kind"] in _AUGMENTING:
            last = layer(inputs)
            if inputs[0] in images:
                images[last] = last
        else:
            last = layer([standardised(each) for each in inputs])
        layer.set_weights([weights[f"{spec['name']}.{w.name}"] for w in layer.weights])
        tensors[spec["name"]] = last
    model: Model = Layer.classes["Model"](first, last)
    return model
