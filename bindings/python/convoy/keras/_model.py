"""Keras's Model: its layers, and the calls that train and use it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._arrays import Array, Shape, as_array, as_inputs, is_batch_of
from .._checks import Fixed, refuse_others
from .._native import Json
from ..errors import Diverged, InvalidArgument, Unsupported
from . import _config, _conversion, _running, _saving
from ._compiled import Compiled
from ._engine import Engine, Plan
from ._graph import Builder, KerasTensor, Layer
from ._order import calls_between
from ._summary import summary_lines
from .callbacks import Callback, History
from .losses import Loss
from .optimizers import Optimizer

_COMPILE: Fixed = {
    "auto_scale_loss": (True,),
    "jit_compile": ("auto", False, None),
    "loss_weights": (None,),
    "run_eagerly": (False, None),
    "steps_per_execution": (1, None),
    "weighted_metrics": (None,),
}
_UNWEIGHTED: Fixed = {"sample_weight": (None,)}


class _Result(np.ndarray[Any, Any]):
    """An array that also answers as a tensor of Keras's does."""

    def numpy(self) -> Array:
        return np.asarray(self)

    def __array_wrap__(self, array: Any, *others: Any) -> Any:
        """So that `max` and `sum` give plain numbers."""
        plain = np.asarray(array)
        return plain.view(_Result) if plain.ndim else plain[()]


class Model(Layer):
    """A network from one input to one output: `Model(inputs, outputs)`.

    Calls from several threads take turns.
    """

    def __init__(self, inputs: Any = None, outputs: Any = None, **others: Any) -> None:
        super().__init__(**others)
        if self._given_shape is not None:
            raise Unsupported(
                "a model takes no input_shape; give that to its first layer"
            )
        # The input, then each call up to the output.
        self._path: list[KerasTensor] = []
        self._compiled: Compiled | None = None
        self._engine: Engine | None = None
        self._lock = threading.RLock()
        self._fitting = False
        self._has_diverged = False
        self._origin: _saving.Origin | None = None
        self.history: History | None = None
        self.stop_training = False
        self._own_pixel_range: float | None = None
        self.augmentation_keeps_targets = False
        """Set it to train RandomFlip or RandomTranslation on targets that are not classes."""
        self._connect(inputs, outputs)
        if not self.trainable:
            self.trainable = False  # Passes it on to the layers.

    def _connect(self, inputs: Any, outputs: Any) -> None:
        self._path = calls_between(inputs, outputs)
        self._require_distinct_names(self.layers)

    @property
    def layers(self) -> list[Layer]:
        inner = [call.layer for call in self._path[1:]]
        return list(
            dict.fromkeys([self._path[0].layer] * (not self.input.inputs) + inner)
        )

    @property
    def pixel_range(self) -> float | None:
        """The input that stands for white, such as 1 or 255, for `save` to record.

        Unset, it follows from a loaded file or a first Rescaling layer, or is not known.
        """
        if self._own_pixel_range is None and self._origin:
            return self._origin.pixel_range
        return self._own_pixel_range

    @pixel_range.setter
    def pixel_range(self, white: float | None) -> None:
        self._own_pixel_range = white

    @property
    def built(self) -> bool:
        return bool(self._path)

    @property
    def input(self) -> KerasTensor:
        return self._built_path()[0]

    @property
    def output(self) -> KerasTensor:
        return self._built_path()[-1]

    @property
    def inputs(self) -> list[KerasTensor]:
        return [self.input]

    @property
    def outputs(self) -> list[KerasTensor]:
        return [self.output]

    @property
    def input_shape(self) -> tuple[int | None, ...]:
        return self.input.shape

    @property
    def optimizer(self) -> Optimizer:
        return self._require_compiled().optimizer

    @property
    def loss(self) -> Loss:
        return self._require_compiled().loss

    @property
    def metrics_names(self) -> list[str]:
        return ["loss", *self._compiled.names] if self._compiled else []

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        """By its name, or by its place in `layers`."""
        layers = self.layers
        if name is None and index is not None and -len(layers) <= index < len(layers):
            return layers[index]
        for layer in layers:
            if layer.name == name and index is None:
                return layer
        names = ", ".join(layer.name for layer in layers)
        raise InvalidArgument(
            f"get_layer needs the name or the index of one of {names}"
        )

    def get_config(self) -> Json:
        return _config.config_of(self)

    def summary(
        self,
        *,
        print_fn: Callable[[str], Any] | None = None,
        expand_nested: bool = False,
        show_trainable: bool = False,
        **others: Any,
    ) -> None:
        """Prints the layers, their shapes and their parameters."""
        unset = dict.fromkeys(["layer_range", "line_length", "positions"], (None,))
        refuse_others("summary", others, unset)
        for line in summary_lines(self, expand_nested, show_trainable):
            (print_fn or print)(line)

    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        *,
        metrics: Sequence[Any] | None = None,
        **others: Any,
    ) -> None:
        """Sets how it trains, by names or by objects. A new optimizer starts afresh."""
        refuse_others("compile", others, _COMPILE)
        compiled = Compiled(optimizer, loss, metrics)
        with self._lock:
            self._require_idle("compile")
            if self._path and self._plan(compiled).final_activation:
                compiled.warn_of_logits()
            self._compiled = compiled

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Sequence[Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Mapping[int, float] | None = None,
        *,
        initial_epoch: int = 0,
        validation_freq: int = 1,
        **others: Any,
    ) -> History:
        """Trains on arrays, which are used as they are given.

        After Ctrl-C, or an exception in a callback, the model has the weights of its last
        whole step and can be used.
        """
        unset = dict.fromkeys(["steps_per_epoch", "validation_steps"], (None,))
        refuse_others(
            "fit", others, {**_UNWEIGHTED, **unset, "validation_batch_size": (None,)}
        )
        with self._lock:
            run = _running.Fit(self, x, y, batch_size, verbose, callbacks)
            run.set_validation(validation_data, validation_split, validation_freq)
            return run.run(initial_epoch, epochs, shuffle, class_weight)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        *,
        callbacks: Sequence[Callback] | None = None,
        return_dict: bool = False,
        **others: Any,
    ) -> Any:
        """The loss, or a list of the loss and each metric. Steps are counted by `batch_size`."""
        refuse_others("evaluate", others, {**_UNWEIGHTED, "steps": (None,)})
        with self._lock:
            logs = _running.evaluate(self, x, y, batch_size, verbose, callbacks)
            return self._require_compiled().result(logs, return_dict)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        *,
        callbacks: Sequence[Callback] | None = None,
        **others: Any,
    ) -> Array:
        """The output for each sample. Steps are counted by `batch_size`."""
        refuse_others("predict", others, {"steps": (None,)})
        with self._lock:
            return _running.predict(self, x, batch_size, verbose, callbacks)

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        *,
        class_weight: Mapping[int, float] | None = None,
        return_dict: bool = False,
        **others: Any,
    ) -> Any:
        """Takes one step, and gives the loss and metrics of its forward pass."""
        refuse_others("train_on_batch", others, _UNWEIGHTED)
        with self._lock:
            logs = _running.train_on_batch(self, x, y, class_weight)
            return self._require_compiled().result(logs, return_dict)

    def test_on_batch(self, x: Any, y: Any = None, **others: Any) -> Any:
        """`evaluate`, in silence."""
        return self.evaluate(x, y, verbose=0, **others)

    def predict_on_batch(self, x: Any) -> Array:
        """`predict`, in silence."""
        return self.predict(x, verbose=0)

    def __call__(self, inputs: Any, training: bool | None = None) -> Any:
        """On a symbolic tensor it acts as a layer, and on an array it predicts."""
        first = inputs[0] if isinstance(inputs, (list, tuple)) and inputs else inputs
        if isinstance(first, KerasTensor) or training:
            return super().__call__(inputs, training)
        return self.predict(inputs, verbose=0).view(_Result)

    def save(
        self,
        filepath: Any,
        overwrite: bool = True,
        *,
        include_optimizer: bool = True,
        **others: Any,
    ) -> None:
        """Writes a Convoy model file, whatever the name's ending. Keras cannot open it."""
        refuse_others("save", others, dict.fromkeys(["save_format", "zipped"], (None,)))
        with self._lock:
            _saving.save(self, filepath, overwrite, include_optimizer)

    def save_weights(
        self, filepath: Any, overwrite: bool = True, **others: Any
    ) -> None:
        """`save`, without the optimizer's state."""
        refuse_others("save_weights", others, {"max_shard_size": (None,)})
        self.save(filepath, overwrite, include_optimizer=False)

    def load_weights(self, filepath: Any, **others: Any) -> None:
        """Takes the weights of a saved model of the same layers, and leaves the optimizer."""
        refuse_others(
            "load_weights", others, {"by_name": (False,), "skip_mismatch": (False,)}
        )
        _saving.load_weights(self, filepath)

    def export_onnx(self, filepath: Any) -> None:
        """Writes an ONNX file that takes what `predict` takes, and gives a row for a sample."""
        with self._lock:
            engine = self._engine_for_outputs(f"'{filepath}' was not written")
            engine.native.export_onnx(filepath)

    def to_keras(self) -> Any:
        """A Keras model with these layers and weights. It is not compiled."""
        return _conversion.to_keras(self)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return _saving.model_from_source, (_saving.to_bytes(self),)

    def _with_inner_layers(self) -> Iterator[Layer]:
        inner = (each for layer in self.layers for each in layer._with_inner_layers())
        yield from dict.fromkeys([self, *inner])

    def _built_path(self) -> list[KerasTensor]:
        if not self._path:
            raise InvalidArgument(
                f"{self._title} has no input yet; begin it with Input(shape), give its "
                "first layer an input_shape, or call build"
            )
        return self._path

    def _require_distinct_names(self, layers: list[Layer]) -> None:
        named: dict[str, Layer] = {}
        for layer in layers:
            if named.setdefault(layer.name, layer) is not layer:
                raise InvalidArgument(
                    f"two layers are named '{layer.name}'; rename one"
                )

    def _require_compiled(self) -> Compiled:
        if self._compiled is None:
            raise _NotCompiled(
                f"{self._title} has no loss or optimizer yet; call compile"
            )
        return self._compiled

    def _require_idle(self, call: str) -> None:
        if self._fitting:
            raise InvalidArgument(
                f"a callback cannot {call} its own model; do so after fit"
            )

    def _build(self, shapes: list[Shape]) -> Shape:
        self._start_from(shapes[0])
        if shapes != [self.input.sample_shape]:
            raise InvalidArgument(
                f"{self._title} takes one tensor of {self.input_shape}, but gets {shapes}"
            )
        return self.output.sample_shape

    def _start_from(self, shape: Shape) -> None:
        """A Sequential with no input takes its shape from the first that it gets."""

    def _lower(self, builder: Builder, call: KerasTensor, inputs: list[str]) -> str:
        if call.sample_shape != self.output.sample_shape:
            raise InvalidArgument(
                f"{self._title} gave {call.shape} when it was put in another model, and now "
                f"gives {self.output_shape}; build that model again"
            )
        outer = builder.prefix
        builder.prefix += f"{self.name}/"
        output = self._lower_layers(builder, inputs[0])
        builder.prefix = outer
        return output

    def _lower_layers(self, builder: Builder, source: str) -> str:
        self._require_distinct_names(self.layers)  # A script may have renamed one.
        names = {self.input: source}
        outer = builder.inference
        for call in self._path[1:]:
            builder.inference = outer or call.inference
            names[call] = call.layer._lower(
                builder, call, [names[i] for i in call.inputs]
            )
        builder.inference = outer
        return names[self.output]

    def _plan(self, compiled: Compiled | None) -> Plan:
        builder = Builder()
        output = self._lower_layers(builder, "input")
        if len(self.output.sample_shape) > 1 or not builder.specs:
            builder.add("output", {"kind": "Flatten", "inputs": [output]})
        plan = Plan(
            builder,
            self.input.sample_shape,
            compiled,
            bool(self.augmentation_keeps_targets),
        )
        if compiled:
            compiled.check(self.output.sample_shape, plan.final_activation)
        return plan

    def _engine_for_outputs(self, refusal: str) -> Engine:
        """For predicting and saving, which need finite weights and no loss."""
        if self._has_diverged:
            if not all(np.isfinite(each).all() for each in self.get_weights()):
                raise Diverged(
                    f"{refusal}: training diverged, and the weights are not finite; load "
                    "earlier weights or build the model again, and lower the learning rate"
                )
            self._has_diverged = False
        try:
            plan = self._plan(self._compiled)
        except (InvalidArgument, Unsupported):
            # The last layer no longer suits the loss.
            plan = self._plan(None)
        return self._ready_engine(plan)

    def _ready_engine(self, plan: Plan | None = None) -> Engine:
        plan = plan or self._plan(self._compiled)
        if self._engine is None or self._engine.plan.key != plan.key:
            self._require_idle("change the layers or the optimizer of")
            self._engine = Engine(plan)
        self._engine.plan = plan
        if not self._fitting:
            self._engine.use_loss(plan.loss)
        self._engine.send_changes()
        return self._engine

    def _inputs_of(self, x: Any, name: str = "x") -> Array:
        array = as_array(x, name)
        if isinstance(x, (list, tuple)) and len(x) == 1 and self.built:
            # Keras takes a list with an array for each of a model's inputs.
            shape = self.input.sample_shape
            if is_batch_of(array[0], shape) and not is_batch_of(array, shape):
                array = array[0]
        self._start_from(array.shape[1:])
        return as_inputs(array, self.input.sample_shape, name)


class _NotCompiled(InvalidArgument, AttributeError):
    """As in Keras, `hasattr(model, "optimizer")` is false until it is compiled."""
