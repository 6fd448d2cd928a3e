"""`tf.keras.layers.Layer`, the base of every layer."""

import contextlib
import functools
import inspect
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from stillflow.api.default_graph import placeholder
from stillflow.api.keras import initializers, regularizers
from stillflow.api.layers.input_spec import check_inputs
from stillflow.api.layers.naming import snake_case, unique_layer_name
from stillflow.api.layers.tracking import WeightOwner, distinct
from stillflow.api.variables.options import VariableAggregation, VariableSynchronization, is_trainable
from stillflow.api.variables.variable import Variable
from stillflow.base import dtypes, nest
from stillflow.base.arguments import not_supported
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.basics import cast, shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.graph import graph_of
from stillflow.graph.naming import name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

_KEYWORDS = {"input_shape", "batch_input_shape", "batch_size", "weights", "activity_regularizer", "autocast"}


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _depends_on(element: Any, sources: set[Tensor]) -> bool:
    if element in sources:
        return True
    pending, seen = [element if isinstance(element, Operation) else element.op], set()
    while pending:
        op = pending.pop()
        if op not in seen:
            seen.add(op)
            if not sources.isdisjoint(op.inputs):
                return True
            pending += [*op.control_inputs, *(tensor.op for tensor in op.inputs)]
    return False


class Layer(WeightOwner):
    def __init__(
        self,
        trainable: bool = True,
        name: Any = None,
        dtype: Any = None,
        dynamic: bool = False,
        **kwargs: Any,
    ) -> None:
        for keyword in kwargs.keys() - _KEYWORDS:
            raise TypeError("Keyword argument not understood:", keyword)
        if dynamic:
            not_supported("A layer with dynamic=True, which needs eager execution,")
        self._trainable = trainable
        self._name = self._choose_name(name)
        self._dtype = None if dtype is None else dtypes.as_dtype(dtype).base_dtype.name
        self.built = False
        self.stateful = False
        self.supports_masking = False
        self.input_spec: Any = None
        self.activity_regularizer = kwargs.get("activity_regularizer")
        self._initial_weights = kwargs.get("weights")
        self._losses: list[Any] = []
        self._callable_losses: list[Callable[[], Any]] = []
        self._updates: list[Any] = []
        self._unconditional: set[Any] = set()
        self._in_call = False
        if kwargs.get("batch_input_shape") is not None:
            self._batch_input_shape = tuple(kwargs["batch_input_shape"])
        elif kwargs.get("input_shape") is not None:
            self._batch_input_shape = (kwargs.get("batch_size"), *kwargs["input_shape"])

    def _choose_name(self, name: Any) -> str:
        return name or unique_layer_name(snake_case(type(self).__name__))

    @property
    def name(self) -> str:
        return self._name

    @property
    def dtype(self) -> str | None:
        return self._dtype

    @property
    def dynamic(self) -> bool:
        return False

    def build(self, input_shape: Any) -> None:
        self.built = True

    def call(self, inputs: Any, **kwargs: Any) -> Any:
        return inputs

    def add_weight(
        self,
        name: str | None = None,
        shape: Any = None,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        partitioner: Any = None,
        use_resource: bool | None = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
        collections: Any = None,
    ) -> Any:
        if partitioner is not None:
            not_supported("A partitioner for the weight of a Keras layer")
        dtype = dtypes.as_dtype(dtype or self.dtype or dtypes.float32).base_dtype
        self._dtype = self._dtype or dtype.name
        if initializer is None:
            initializer = "glorot_uniform" if dtype.is_floating else "zeros"
        initializer = initializers.get(initializer)
        if isinstance(initializer, type):
            initializer = initializer()
        sizes = TensorShape(() if shape is None else shape).as_list()
        trainable = is_trainable(trainable, synchronization)
        variable = Variable(
            functools.partial(initializer, sizes, dtype=dtype) if callable(initializer) else initializer,
            trainable,
            collections,
            name=name,
            dtype=dtype,
            constraint=constraint,
            use_resource=use_resource is not False,
            synchronization=synchronization,
            aggregation=aggregation,
        )
        if regularizer is not None:
            self._regularize(variable, regularizers.get(regularizer))
        self._own_weight(variable, trainable)
        return variable

    def add_variable(self, *args: Any, **kwargs: Any) -> Any:
        return self.add_weight(*args, **kwargs)

    def _regularize(self, variable: Any, regularizer: Callable[[Any], Any]) -> None:
        def penalty() -> Any:
            with variable.graph.as_default(), name_scope(f"{variable.op.name}/Regularizer"):
                return regularizer(variable)

        self.add_loss(penalty)

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        """A function is evaluated whenever `losses` is read."""
        for loss in as_list(losses):
            if callable(loss):
                self._callable_losses.append(loss)
            elif loss is not None:
                self._losses.append(convert_to_tensor(loss))
                if inputs is None:
                    self._unconditional.add(self._losses[-1])

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        for update in as_list(updates):
            update = update() if callable(update) else update
            if not isinstance(update, Operation):
                update = update.op if hasattr(update, "op") else convert_to_tensor(update)
            self._updates.append(update)
            if inputs is None and not self._in_call:
                self._unconditional.add(update)

    @property
    def losses(self) -> list[Any]:
        computed = [loss for loss in (compute() for compute in self._callable_losses) if loss is not None]
        return self._losses + computed + [loss for layer in self._sublayers() for loss in layer.losses]

    @property
    def updates(self) -> list[Any]:
        if not self.trainable and not self.stateful:
            return []
        return distinct(self._updates + [update for layer in self._sublayers() for update in layer.updates])

    def _select_for(self, inputs: Any, elements: Iterable[Any]) -> list[Any]:
        """Those of the losses or updates that were made for `inputs`, or for no inputs at all."""
        conditional = {
            element
            for layer in (self, *self.submodules)
            for element in layer._losses + layer._updates
            if element not in layer._unconditional
        }
        if inputs is None:
            return [element for element in elements if element not in conditional]
        sources = set(nest.flatten(inputs))
        return [element for element in elements if element in conditional and _depends_on(element, sources)]

    def get_losses_for(self, inputs: Any) -> list[Any]:
        return self._select_for(inputs, self.losses)

    def get_updates_for(self, inputs: Any) -> list[Any]:
        return self._select_for(inputs, self.updates)

    def _call_accepts(self, keyword: str) -> bool:
        return keyword in inspect.signature(self.call).parameters

    def _name_scope(self) -> contextlib.AbstractContextManager[Any]:
        return name_scope(self.name)

    def _maybe_build(self, inputs: Any) -> None:
        if self.built:
            return
        check_inputs(self.input_spec, inputs, self.name)
        leaves = nest.flatten(inputs)
        if self._dtype is None and leaves and isinstance(getattr(leaves[0], "dtype", None), dtypes.DType):
            self._dtype = leaves[0].dtype.base_dtype.name
        has_shapes = all(hasattr(leaf, "shape") for leaf in leaves)
        self.build(nest.map_structure(lambda leaf: leaf.shape, inputs) if has_shapes else None)
        self.built = True

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        inputs = nest.map_structure(
            lambda x: convert_to_tensor(x) if isinstance(x, (np.ndarray, float, int)) else x, inputs
        )
        with graph_of(nest.flatten(inputs)).as_default(), self._name_scope():
            self._maybe_build(inputs)
            check_inputs(self.input_spec, inputs, self.name)
            self._in_call = True
            try:
                outputs = self.call(inputs, *args, **kwargs)
            finally:
                self._in_call = False
            if outputs is None:
                raise ValueError(
                    "A layer's `call` method should return a Tensor or a list of Tensors, not None "
                    f"(layer: {self.name})."
                )
            self._regularize_activity(inputs, outputs)
        return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return self(inputs, *args, **kwargs)

    def _regularize_activity(self, inputs: Any, outputs: Any) -> None:
        if not self.activity_regularizer:
            return
        with name_scope("ActivityRegularizer"):
            for output in nest.flatten(outputs):
                loss = convert_to_tensor(self.activity_regularizer(output))
                self.add_loss(loss / cast(shape_of(output)[0], loss.dtype), inputs=inputs)

    def compute_output_shape(self, input_shape: Any) -> Any:
        """By calling the layer on placeholders, unless a subclass knows better."""
        outputs = self(placeholder(self.dtype or dtypes.float32, TensorShape(input_shape)))
        return nest.map_structure(lambda output: output.shape, outputs)

    def count_params(self) -> int:
        if not self.built:
            raise ValueError(
                f"You tried to call `count_params` on {self.name}, but the layer isn't built. "
                "Call it on an input first."
            )
        return sum(math.prod(weight.shape.as_list()) for weight in self.weights)

    def get_config(self) -> dict[str, Any]:
        config: dict[str, Any] = {"name": self.name, "trainable": self.trainable}
        if hasattr(self, "_batch_input_shape"):
            config["batch_input_shape"] = self._batch_input_shape
        return {**config, "dtype": self.dtype}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**config)
