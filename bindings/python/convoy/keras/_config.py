"""A model as Keras's configuration, and back. Saving and converting both go through this.

It reads Keras 2's form and Keras 3's, and writes Keras 2's, which is the shorter.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .._arrays import Shape
from .._checks import choose
from .._native import Json
from ..errors import Unsupported
from . import _state, initializers
from ._graph import KerasTensor, Layer, serialise
from .layers import Input

if TYPE_CHECKING:
    from ._model import Model

MODELS = "Functional", "Model", "Sequential"
_ARRAYS = "__numpy__", "__tensor__"
# Keras 3 writes `x + 3` as an operation, with the class name of a layer.
_OPERATIONS = {
    "Add": operator.add,
    "Divide": operator.truediv,
    "Multiply": operator.mul,
    "Subtract": operator.sub,
    "TrueDivide": operator.truediv,
    # Keras 2 writes it as a TFOpLambda of one of these functions.
    "__operators__.add": operator.add,
    "math.multiply": operator.mul,
    "math.subtract": operator.sub,
    "math.truediv": operator.truediv,
}


def config_of(model: Model) -> Json:
    config: Json = {"name": model.name, "trainable": model.trainable}
    first = {"class_name": "InputLayer", "config": {"name": input_name(model)}}
    if model.built:
        first["config"] = {"name": input_name(model), "batch_shape": model.input_shape}
    if isinstance(model, Layer.classes["Sequential"]):
        layers = [serialise(layer) for layer in model.layers]
        return {**config, "layers": [first] * model.built + layers}

    entries: dict[Layer, Json] = {}
    edges = {model.input: [input_name(model), 0, 0]}
    for call in model._path[1:]:
        entry = entries.setdefault(
            call.layer, {**serialise(call.layer), "inbound_nodes": []}
        )
        edges[call] = [call.layer.name, len(entry["inbound_nodes"]), 0]
        options = {"training": False} if call.inference else {}
        entry["inbound_nodes"].append([[*edges[each], options] for each in call.inputs])
    ends = {
        "input_layers": [edges[model.input]],
        "output_layers": [edges[model.output]],
    }
    return {**config, "layers": [first, *entries.values()], **ends}


def input_name(model: Model) -> str:
    """A model may begin at the output of a layer that it uses again, so the name may be taken."""
    name = model.input.layer.name if model.built else ""
    while any(call.layer.name == name for call in model._path[1:]):
        name += "_input"
    return name


def model_from(entry: Json, shape: Shape | None = None) -> Model:
    """With new weights. `shape` replaces that of the entry's own input."""
    config = entry["config"]
    entries = [each for each in config["layers"] if each["class_name"] != "InputLayer"]
    inputs = [
        each["config"]
        for each in config["layers"]
        if each["class_name"] == "InputLayer"
    ]
    if len(inputs) > 1:
        raise Unsupported(f"'{config['name']}' has several inputs; Convoy takes one")
    first = _input_from(inputs[0] if inputs else {}, shape)
    if "output_layers" in config:
        last = _Graph(entries, first, config["output_layers"]).result(config["name"])
        model: Model = Layer.classes["Model"](first, last, name=config["name"])
    else:
        model = Layer.classes["Sequential"]([first], name=config["name"])
        made: dict[str, Layer] = {}  # A layer that is used twice is listed twice.
        for each in entries:
            name = each["config"]["name"]
            if name not in made:
                made[name] = _layer_from(each, model.output.sample_shape)
            model.add(made[name])
    model._trainable = config.get("trainable", True)
    return model


def _input_from(config: Json, shape: Shape | None) -> KerasTensor:
    own = config.get("batch_shape") or config.get("batch_input_shape")
    if shape is None and (own is None or None in own[1:]):
        raise Unsupported(
            f"the model's input is {own and tuple(own)}, and Convoy needs every size; give "
            "input_shape, such as (224, 224, 3)"
        )
    named = {key: config.get(key) for key in ("name", "dtype")}
    return Input(shape or tuple(own or ())[1:], **named)


def _layer_from(entry: Json, shape: Shape) -> Layer:
    kind, options = entry["class_name"], dict(entry["config"])
    if "layers" in options and kind in MODELS:
        return model_from(entry, shape)
    if kind not in Layer.classes or kind in MODELS:
        raise Unsupported(
            f"the layer '{options.get('name')}' is a {kind}, which Convoy lacks"
        )
    policy = options.pop("dtype", None)
    options["dtype"] = policy["config"]["name"] if isinstance(policy, dict) else policy
    # The weights are there already, and Convoy's random layers draw from its own seed.
    for name, value in list(options.items()):
        if name in ("batch_input_shape", "seed") or _is_foreign_initializer(
            kind, name, value
        ):
            del options[name]
        elif isinstance(value, dict) and value.get("class_name") in _ARRAYS:
            options[name] = value["config"]["value"]
    if kind in (
        "DepthwiseConv2D",
        "SeparableConv2D",
    ):  # Keras 2 gives them a Conv2D's too.
        options = {k: v for k, v in options.items() if v or not k.startswith("kernel_")}
    try:
        layer: Layer = Layer.classes[kind](**options)
    except Unsupported as error:
        raise Unsupported(f"in the layer '{options.get('name')}': {error}") from None
    return layer


def _is_foreign_initializer(kind: str, name: str, value: Any) -> bool:
    if not name.endswith("_initializer"):
        return False
    known = isinstance(value, dict) and value.get("class_name") in initializers._KERNELS
    return not (known and name in Layer.classes[kind]._arguments)


def _edges(value: Any) -> Iterator[list[Any]]:
    """Each [layer, call, output] within, in either version's form."""
    if isinstance(value, dict):
        history = value.get("class_name") == "__keras_tensor__"
        yield from _edges(
            value["config"]["keras_history"] if history else [*value.values()]
        )
    elif isinstance(value, (list, tuple)):
        if len(value) >= 3 and isinstance(value[0], str) and isinstance(value[1], int):
            yield list(value)
        else:
            for item in value:
                yield from _edges(item)


class _Graph:
    """Makes each call of a functional model once its inputs are there."""

    def __init__(self, entries: list[Json], first: KerasTensor, ends: Any) -> None:
        self._entries = {
            _state.take_name(each["config"]["name"]): each for each in entries
        }
        self._outputs = {name: list[KerasTensor]() for name in self._entries}
        self._outputs[first.layer.name] = [first]
        self._layers: dict[str, Layer] = {}
        self._ends = list(_edges(ends))
        # Keras may count a nested model's own construction as a call, so numbers need not start at 0.
        self._call_numbers: dict[str, set[int]] = {}
        for edge in [*self._ends, *_edges([each["inbound_nodes"] for each in entries])]:
            self._call_numbers.setdefault(edge[0], set()).add(edge[1])
        while sum(self._call_if_ready(name) for name in self._entries):
            pass

    def result(self, model_name: str) -> KerasTensor:
        found = [self._find(edge) for edge in self._ends]
        if len(found) != 1 or found[0] is None:
            raise Unsupported(f"'{model_name}' has several outputs; Convoy gives one")
        return found[0]

    def _find(self, edge: list[Any]) -> KerasTensor | None:
        outputs = self._outputs[edge[0]]
        index = sorted(self._call_numbers[edge[0]]).index(edge[1])
        return outputs[index] if index < len(outputs) else None

    def _call_if_ready(self, name: str) -> bool:
        entry = self._entries[name]
        nodes = entry["inbound_nodes"]
        if len(self._outputs[name]) == len(nodes):
            return False
        node = nodes[len(self._outputs[name])]
        edges = list(_edges(node))
        if entry["class_name"] == "TFOpLambda" and not _is_with_a_number(edges):
            raise Unsupported(f"the operation '{name}' is supported only as a layer")
        inputs = [tensor for tensor in map(self._find, edges) if tensor is not None]
        if len(inputs) < len(edges):
            return False
        if ".ops." in (entry.get("module") or ""):
            operation = choose("operation", entry["class_name"], _OPERATIONS)
            given = iter(inputs)
            output = operation(
                *(next(given) if any(_edges(a)) else a for a in node["args"])
            )
            output.layer.name = name
        elif entry["class_name"] == "TFOpLambda":
            operation = choose("operation", entry["config"]["function"], _OPERATIONS)
            output = operation(inputs[0], edges[0][3].get("y"))
            output.layer.name = name
        else:
            if name not in self._layers:
                self._layers[name] = _layer_from(entry, inputs[0].sample_shape)
            output = self._layers[name](inputs, _training_in(node, edges))
        self._outputs[name].append(output)
        return True


def _is_with_a_number(edges: list[list[Any]]) -> bool:
    is_one_tensor = len(edges) == 1 and edges[0][0] != "_CONSTANT_VALUE"
    return is_one_tensor and isinstance(edges[0][3].get("y"), (int, float))


def _training_in(node: Any, edges: list[list[Any]]) -> bool | None:
    if isinstance(node, dict):
        # Keras 3 writes training=False even for a call that gave no `training`, and its fit
        # overrides a False. So only True counts.
        return node["kwargs"].get("training") or None
    training: bool | None = edges[0][3].get("training") if edges[0][3:] else None
    return training


def layer_pairs(model: Any, twin: Any) -> Iterator[tuple[Any, Any]]:
    """Each layer of `model` that has weights, with the one of its name in `twin`."""
    for layer in model.layers:
        if hasattr(layer, "layers"):
            yield from layer_pairs(layer, twin.get_layer(layer.name))
        elif layer.weights:
            yield layer, twin.get_layer(layer.name)
