"""Symbolic tensors, the base of every layer, and the engine's form of a graph of them."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from .._arrays import Array, Shape, as_array
from .._checks import (
    Fixed,
    UnsupportedName,
    missing_attribute,
    refuse_others,
    whole,
)
from .._native import WITHOUT_DEVICE, Json, NativeModel, describe, encode_json
from ..errors import InvalidArgument, Unsupported
from . import _state

if TYPE_CHECKING:
    from ._engine import Engine

SQUARED_ERROR = {"kind": "MeanSquaredError"}  # It suits any last layer.


class KerasTensor:
    """The output of one call of a layer. It has a shape and no values."""

    __array_ufunc__ = None  # So that NumPy's numbers leave arithmetic to this class.

    def __init__(
        self,
        sample_shape: Shape,
        layer: Layer,
        inputs: Sequence[KerasTensor] = (),
        inference: bool = False,
    ) -> None:
        self.sample_shape = sample_shape
        self.layer = layer
        self.inputs = tuple(inputs)
        self.inference = inference  # The call had training=False.

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (None, *self.sample_shape)

    def __repr__(self) -> str:
        return f"<KerasTensor shape={self.shape}, from '{self.layer.name}'>"

    def __add__(self, other: Any) -> KerasTensor:
        return self._combine("Add", other)

    def __mul__(self, other: Any) -> KerasTensor:
        return self._combine("Multiply", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> KerasTensor:
        return self._combine("Multiply", -1)

    def __sub__(self, other: Any) -> KerasTensor:
        is_known = isinstance(other, (numbers.Real, KerasTensor))
        return self._combine("Add", -other if is_known else other)

    def __rsub__(self, other: Any) -> KerasTensor:
        return (-self)._combine("Add", other)

    def __truediv__(self, other: Any) -> KerasTensor:
        if not isinstance(other, numbers.Real) or other == 0:
            raise Unsupported(f"{self} can be divided only by a number other than 0")
        return self._combine("Multiply", 1 / other)

    def __rtruediv__(self, other: Any) -> KerasTensor:
        raise Unsupported(f"dividing by {self} is not supported")

    def _combine(self, kind: str, other: Any) -> KerasTensor:
        if isinstance(other, numbers.Real):
            scale, offset = (1.0, other) if kind == "Add" else (other, 0.0)
            result = Layer.classes["Rescaling"](scale, offset)(self)
        elif isinstance(other, KerasTensor) and len(other.shape) == len(self.shape):
            result = Layer.classes[kind]()([self, other])
        else:
            raise Unsupported(
                f"{self} cannot be combined with {other!r}; use a number, a tensor with "
                "as many axes, or a Rescaling layer"
            )
        return cast(KerasTensor, result)


def sample_shape_of(name: str, shape: Any) -> Shape:
    if not hasattr(shape, "__iter__"):
        raise InvalidArgument(f"{name} is {shape!r}; give sizes, such as (28, 28, 1)")
    if any(size is None for size in shape):
        raise Unsupported(f"{name} is {tuple(shape)}; Convoy needs every size")
    return tuple(whole(f"a size in {name}", size) for size in shape)


class Variable:
    """One of a layer's weights."""

    def __init__(self, layer: Layer, index: int, name: str, shape: Shape) -> None:
        self._layer, self._index = layer, index
        self.name, self.shape = name, shape
        self.path = f"{layer.name}/{name}"

    @property
    def trainable(self) -> bool:
        learns = self._layer._weights_in_engine and not self.name.startswith("moving_")
        return self._layer.trainable and learns

    def numpy(self) -> Array:
        return np.array(self._layer._read()[self._index])

    def assign(self, value: Any) -> None:
        values = list(self._layer._read())
        values[self._index] = value
        self._layer.set_weights(values)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"<Variable path={self.path}, shape={self.shape}>"


class Layer:
    """The base of the layers and of models.

    A layer owns its weights, so several models can share it. While a model trains, the
    newest values are in its engine, and are fetched only when they are asked for.
    """

    classes: ClassVar[dict[str, Any]] = {}
    _arguments: ClassVar[tuple[str, ...]] = ()  # The attributes that get_config gives.
    _fixed: ClassVar[Fixed] = {}
    _weights_in_engine = True
    _is_random = False

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(f"{__package__}."):
            Layer.classes[cls.__name__] = cls
            return
        own = {
            "build",
            "call",
            "compute_loss",
            "predict_step",
            "test_step",
            "train_step",
        }
        for method in sorted(own & vars(cls).keys()):
            raise Unsupported(
                f"{cls.__name__} defines {method}(), and Convoy runs no Python inside a "
                "model; build it from convoy.keras.layers"
            )

    def __init__(
        self,
        *,
        name: str | None = None,
        trainable: bool = True,
        input_shape: Sequence[int] | None = None,
        input_dim: int | None = None,
        **others: Any,
    ) -> None:
        kind = type(self).__name__
        refuse_others(kind, others, {"dtype": ("float32", None), **self._fixed})
        if name is not None and not (isinstance(name, str) and name):
            raise InvalidArgument(f"{kind}: name is {name!r}; give a string")
        if input_dim is not None and input_shape is not None:
            raise InvalidArgument(f"{kind} has input_dim and input_shape; keep one")
        self.name = _state.take_name(name) if name else _state.unique_name(kind)
        self._trainable = bool(trainable)
        given = input_shape if input_dim is None else [input_dim]
        self._given_shape = (
            given if given is None else sample_shape_of("input_shape", given)
        )
        self._calls: list[KerasTensor] = []
        self._weight_shapes: dict[str, Shape] = {}
        self._values: list[Array] | None = None
        self._holder: Engine | None = None  # The engine that has newer values.
        self._version = 0  # Goes up when the values change.
        self._seed = _state.next_seed()

    if not TYPE_CHECKING:  # So that a type checker still finds a misspelt name.
        __getattr__ = missing_attribute

    def __repr__(self) -> str:
        return f"<{type(self).__name__} name={self.name}, built={self.built}>"

    def __getstate__(self) -> Json:
        """An engine cannot be pickled, so the weights are fetched from it."""
        values = self._read() if self._holder else self._values
        return {**vars(self), "_values": values, "_holder": None}

    def __call__(self, inputs: Any, training: bool | None = None) -> Any:
        """Applies the layer to symbolic tensors, as in Keras's functional API."""
        if training:
            raise Unsupported(f"{self._title}: training=True is not supported")
        tensors = list(inputs) if isinstance(inputs, (list, tuple)) else [inputs]
        if not tensors or not all(isinstance(each, KerasTensor) for each in tensors):
            raise Unsupported(
                f"{self._title} takes only the result of Input or of another layer; to "
                "run it on arrays, put it in a model"
            )
        shapes = [tensor.sample_shape for tensor in tensors]
        if self._given_shape not in (None, shapes[0]):
            raise InvalidArgument(
                f"{self._title} has input_shape={self._given_shape}, but gets "
                f"{shapes[0]}; only a model's first layer needs that argument"
            )
        try:
            shape = self._build(shapes)
        except InvalidArgument as error:
            # The library checked this layer alone, as if it were a model's first.
            source = f"from '{tensors[0].layer.name}'"
            error.args = (str(error).replace("(the model's input)", f"({source})"),)
            raise
        output = KerasTensor(shape, self, tensors, training is not None)
        self._calls.append(output)
        return output

    @property
    def trainable(self) -> bool:
        """Whether training changes its weights."""
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        for layer in self._with_inner_layers():
            layer._trainable = bool(value)

    @property
    def built(self) -> bool:
        return bool(self._calls)

    @property
    def output(self) -> KerasTensor:
        """Of its first call."""
        if not self._calls:
            raise UnsupportedName(f"{self._title} has no input yet, and so no output")
        return self._calls[0]

    @property
    def input(self) -> Any:
        inputs = self.output.inputs or (self.output,)
        return inputs[0] if len(inputs) == 1 else list(inputs)

    @property
    def output_shape(self) -> tuple[int | None, ...]:
        return self.output.shape

    @property
    def weights(self) -> list[Variable]:
        return [
            Variable(layer, index, name, shape)
            for layer in self._with_inner_layers()
            for index, (name, shape) in enumerate(layer._weight_shapes.items())
        ]

    @property
    def trainable_weights(self) -> list[Variable]:
        return [w for w in self.weights if self.trainable and w.trainable]

    @property
    def non_trainable_weights(self) -> list[Variable]:
        return [w for w in self.weights if not (self.trainable and w.trainable)]

    variables = weights
    trainable_variables = trainable_weights

    def count_params(self) -> int:
        return sum(math.prod(weight.shape) for weight in self.weights)

    def get_weights(self) -> list[Array]:
        """Copies, in Keras's order and layouts."""
        return [weight.numpy() for weight in self.weights]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Takes what `get_weights` gives. If one is wrong, none is set."""
        own = self.weights
        if len(weights) != len(own):
            raise InvalidArgument(
                f"{self._title} has {len(own)} weights, but got {len(weights)}"
                + ("" if self.built else "; give it an input first")
            )
        arrays: dict[Layer, list[Array]] = {}
        for variable, given in zip(own, weights):
            is_number = isinstance(given, numbers.Real)
            source = as_array(np.asarray(given) if is_number else given, variable.path)
            array = np.array(source, np.float32, order="C")
            if array.shape != variable.shape:
                raise InvalidArgument(
                    f"{variable.path} has the shape {variable.shape}, but got {array.shape}"
                )
            if not np.isfinite(array).all():
                raise InvalidArgument(f"{variable.path} got NaN or infinity")
            arrays.setdefault(variable._layer, []).append(array)
        for layer, values in arrays.items():
            layer._values, layer._holder = values, None
            layer._version += 1

    def get_config(self) -> Json:
        """The arguments that would make this layer again, as Keras writes them."""
        config: Json = {"name": self.name, "trainable": self.trainable}
        for name in self._arguments:
            value = getattr(self, name)
            config[name] = serialise(value) if hasattr(value, "get_config") else value
        return config

    @classmethod
    def from_config(cls, config: Json) -> Layer:
        raise Unsupported(
            "from_config is not supported; use models.clone_model, or save and load_model"
        )

    @property
    def _title(self) -> str:
        return f"{type(self).__name__} '{self.name}'"

    def _with_inner_layers(self) -> Iterator[Layer]:
        yield self

    def _specs(self, shape: Shape) -> list[Json]:
        """The engine's layers that do this one's work, one after another."""
        raise Unsupported(f"{self._title} does nothing; use one of convoy.keras.layers")

    def _alone(self, shape: Shape) -> Json:
        builder = Builder()
        builder.chain(self, self._specs(shape), "input")
        builder.add("end", {"kind": "Flatten"})
        return {"input_shape": shape, "layers": builder.specs}

    def _build(self, shapes: list[Shape]) -> Shape:
        """Has the engine check the layer, and gives the shape of its output."""
        if len(shapes) != 1:
            raise InvalidArgument(f"{self._title} takes one tensor, not {len(shapes)}")
        facts = describe("architecture_describe", encode_json(self._alone(shapes[0])))
        found = [(each["name"], tuple(each["shape"])) for each in facts["weights"]]
        self._take_weight_shapes(dict(self._named(found)))
        return tuple(facts["layers"][-2]["shape"]) if facts["layers"][1:] else shapes[0]

    def _named(self, weights: list[tuple[str, Shape]]) -> list[tuple[str, Shape]]:
        return [(name.rpartition(".")[2], shape) for name, shape in weights]

    def _take_weight_shapes(self, shapes: dict[str, Shape]) -> None:
        if self._calls and shapes != self._weight_shapes:
            raise InvalidArgument(
                f"{self._title} has weights for another input than this; make a new layer"
            )
        self._weight_shapes = shapes

    def _lower(self, builder: Builder, call: KerasTensor, inputs: list[str]) -> str:
        """Adds the layer to the engine's graph, and names its output there."""
        skipped = self._is_random and builder.inference
        specs = [] if skipped else self._specs(call.inputs[0].sample_shape)
        return builder.chain(self, specs, inputs[0])

    def _first_values(self) -> list[Array]:
        return self._values_from(self._seed)

    def _values_from(self, seed: int) -> list[Array]:
        shape = self.output.inputs[0].sample_shape
        options = {"seed": seed, "loss": SQUARED_ERROR, **WITHOUT_DEVICE}
        return list(
            NativeModel.create(self._alone(shape), **options).weights().values()
        )

    def _read(self) -> list[Array]:
        if self._holder is not None:
            self._holder.fetch_weights()
        if self._values is None:
            self._values = self._first_values()
        return self._values


def serialise(value: Any) -> Json:
    """Under the name of the nearest class that Keras has too."""
    own = (c for c in type(value).__mro__ if c.__module__.startswith(f"{__package__}."))
    return {"class_name": next(own).__name__, "config": value.get_config()}


class Builder:
    """Collects the engine's layers, with a name of its own for each."""

    def __init__(self) -> None:
        self.specs: list[Json] = []
        self.names_of: dict[Layer, list[str]] = {}  # Of the layers that have weights.
        self.prefix = ""
        self.inference = False  # Within a call that had training=False.
        self.norms_in_inference: list[Layer] = []  # BatchNormalization, in such calls.
        self._taken = {"input"}

    def add(self, name: str, spec: Json) -> str:
        name = self.prefix + name
        while name in self._taken:
            name += "'"
        self._taken.add(name)
        self.specs.append({**spec, "name": name})
        return name

    def chain(self, layer: Layer, specs: list[Json], source: str) -> str:
        if layer in self.names_of:
            raise Unsupported(
                f"{layer._title} is used twice in one model, and Convoy shares no "
                "weights within a model; make a layer for each use"
            )
        names = [source]
        for number, spec in enumerate(specs):
            name = f"{layer.name}/{number}" if number else layer.name
            names.append(self.add(name, {**spec, "inputs": names[-1:]}))
            if spec["kind"] == "BatchNorm" and self.inference:
                self.norms_in_inference.append(layer)
        if layer._weight_shapes and layer._weights_in_engine:
            self.names_of[layer] = names[1:]
        return names[-1]

    def join(self, layer: Layer, kind: str, sources: list[str]) -> str:
        def join_two(first: str, second: str) -> str:
            return self.add(layer.name, {"kind": kind, "inputs": [first, second]})

        return functools.reduce(join_two, sources)
