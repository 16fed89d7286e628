"""To and from Keras itself, which nothing else here imports."""

from __future__ import annotations

import importlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..errors import InvalidArgument, Unsupported
from ._config import input_name, layer_pairs, model_from
from ._graph import Layer, sample_shape_of, serialise

if TYPE_CHECKING:
    from ._model import Model

_KERAS_MOMENTUM = 0.99


def _refuse_keras_2_hard_sigmoid(config: Any) -> None:
    if '"activation": "hard_sigmoid"' in json.dumps(config):
        raise Unsupported(
            "Keras 2's hard_sigmoid is not Keras 3's, and is not supported"
        )


def _require_single_uses(sequential: Any) -> None:
    """Its `layers` and its configuration list a layer once, however often it is used."""
    in_keras_2 = getattr(sequential, "_nodes_by_depth", {}).values()
    uses = getattr(sequential, "_layers", None) or [
        node.layer for nodes in in_keras_2 for node in nodes
    ]
    for layer in sequential.layers:
        if sum(each is layer for each in uses) > 1:
            raise Unsupported(
                f"'{layer.name}' is used twice in the Sequential '{sequential.name}', which "
                "Keras does not record; make a layer for each use"
            )


def _require_plain_layers(layer: Any, seen: set[int]) -> None:
    """A configuration shows neither a subclass's own code nor a layer that models share."""
    if not type(layer).__module__.startswith(("keras.", "tf_keras.")):
        raise Unsupported(
            f"'{layer.name}' is a {type(layer).__name__}, a class of your own, and Convoy "
            "runs no Python inside a model; build it from Keras's own layers"
        )
    if layer.weights and id(layer) in seen:
        raise Unsupported(f"'{layer.name}' is used twice, and Convoy shares no weights")
    seen.add(id(layer))
    if type(layer).__name__ == "Sequential":
        _require_single_uses(layer)
    for inner in getattr(layer, "layers", ()):
        _require_plain_layers(inner, seen)


def from_keras(model: Any, input_shape: Sequence[int] | None = None) -> Model:
    """A `convoy.keras` model with the layers and weights of a Keras model. It is not compiled.

    `input_shape` is one sample's, for a model that takes images of any size.
    """
    if isinstance(model, Layer) or not hasattr(model, "to_json"):
        raise InvalidArgument(f"from_keras takes a model of Keras's own, not {model!r}")
    _require_plain_layers(model, set())
    if not model.built:
        raise InvalidArgument(f"'{model.name}' has no weights yet; give it an Input")
    entry = json.loads(model.to_json())
    if "keras_version" in entry:
        _refuse_keras_2_hard_sigmoid(entry)
    shape = None if input_shape is None else sample_shape_of("input_shape", input_shape)
    converted = model_from(entry, shape)
    for theirs, ours in layer_pairs(model, converted):
        if len(theirs.trainable_weights) != len(ours.trainable_weights):
            raise Unsupported(
                f"'{theirs.name}' has a weight that is frozen by itself, and Convoy freezes "
                "whole layers; set trainable on the layer"
            )
        ours.set_weights(theirs.get_weights())
    return converted


def to_keras(model: Model) -> Any:
    try:
        keras = importlib.import_module("keras")
    except ImportError as error:
        raise Unsupported(
            f"to_keras needs Keras and a backend for it: {error}"
        ) from error
    if keras.__version__.startswith("2."):
        _refuse_keras_2_hard_sigmoid(model.get_config())
    converted = _keras_model(keras, model)
    for ours, theirs in layer_pairs(model, converted):
        theirs.set_weights(ours.get_weights())
        if isinstance(theirs, keras.layers.Normalization):
            theirs.finalize_state()  # It computes with copies of its weights.
    return converted


def _keras_model(keras: Any, model: Model) -> Any:
    twins = {call.layer: _keras_layer(keras, call.layer) for call in model._path[1:]}
    first = keras.Input(model.input.sample_shape, name=input_name(model))
    if isinstance(model, Layer.classes["Sequential"]):
        made = keras.Sequential([first, *map(twins.get, model.layers)], name=model.name)
    else:
        tensors = {model.input: first}
        for call in model._path[1:]:
            inputs = [tensors[each] for each in call.inputs]
            options = {"training": False} if call.inference else {}
            tensors[call] = twins[call.layer](
                inputs if inputs[1:] else inputs[0], **options
            )
        made = keras.Model(first, tensors[model.output], name=model.name)
    if not model.trainable:
        _freeze_outermost(made)
    return made


def _freeze_outermost(model: Any) -> None:
    """Keras passes `trainable` down to the inner layers, so theirs is put back."""
    layers = list(model.layers)
    for layer in layers:  # It grows, with each model before its own layers.
        layers.extend(getattr(layer, "layers", ()))
    flags = [layer.trainable for layer in layers]
    model.trainable = False
    for layer, flag in zip(layers, flags):
        layer.trainable = flag


def _keras_layer(keras: Any, layer: Any) -> Any:
    if hasattr(layer, "layers"):
        return _keras_model(keras, layer)
    entry = serialise(layer)
    options = entry["config"]
    if isinstance(options.get("activation"), dict):
        options["activation"] = _keras_layer(keras, layer.activation)
    if options.get("momentum", 0) is None:
        options["momentum"] = _KERAS_MOMENTUM
    if (
        entry["class_name"] == "LeakyReLU"
    ):  # By position, as Keras 2 has another name for it.
        return keras.layers.LeakyReLU(options.pop("negative_slope"), **options)
    return getattr(keras.layers, entry["class_name"])(**options)
