"""`tf.GradientTape` in a graph, and the decorators that change a function's gradient."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, Self

from stillflow.api import jacobians
from stillflow.api.array.creation import zeros_like
from stillflow.api.custom_gradient import custom_gradient
from stillflow.api.gradients import UnconnectedGradients, gradients
from stillflow.base import nest
from stillflow.graph.convert import convert_to_tensor, is_tensor
from stillflow.graph.graph import get_default_graph
from stillflow.graph.inference import VARIABLE_TYPES, source_of
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def _fills(unconnected_gradients: Any) -> bool:
    return UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO


class GradientTape:
    """Differentiates through the nodes that were made while it was open, and no others."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent, self._watches_variables = persistent, watch_accessed_variables
        self._graph = get_default_graph()
        self._spans: list[list[float]] = []
        self._watched: list[Any] = []
        self._is_spent = False

    def __enter__(self) -> Self:
        if self._spans and self._spans[-1][1] == math.inf:
            raise ValueError("Tape is already recording.")
        self._spans.append([self._graph.version, math.inf])
        return self

    def __exit__(self, *exception: object) -> None:
        self._spans[-1][1] = self._graph.version

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def reset(self) -> None:
        self._spans, self._watched, self._is_spent = [[self._graph.version, math.inf]], [], False

    def watch(self, tensor: Any) -> None:
        for x in nest.flatten(tensor):
            if not is_tensor(x):
                raise ValueError(f"Passed in object of type {type(x)}, expected tf.Tensor")
            self._watched.append(x)

    def _is_recorded(self, op: Operation) -> bool:
        return any(start < op.id <= end for start, end in self._spans)

    def _recorded_inputs(self) -> list[Tensor]:
        return [x for op in self._graph.get_operations() if self._is_recorded(op) for x in op.inputs]

    def watched_variables(self) -> tuple[Any, ...]:
        used = {source_of(x).op for x in self._recorded_inputs()} if self._watches_variables else set()
        known = self._graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
        return tuple(x for x in known if x in self._watched or (x.trainable and x.op in used))

    def _differentiator(self, sources: list[Any]) -> Callable[[list[Any], Any], list[Any]]:
        """Gives the gradients of targets, from their own, with None for a source that is not followed."""
        if self._is_spent:
            raise RuntimeError("GradientTape.gradient can only be called once on non-persistent tapes.")
        self._is_spent = not self._persistent
        roots = [*self._watched, *self.watched_variables()]
        followed = {x.op for x in roots}
        for op in filter(self._is_recorded, self._graph.get_operations()):
            if any(source_of(x).op in followed or x.op in followed for x in op.inputs):
                followed.add(op)
        outside = [x for x in self._recorded_inputs() if not self._is_recorded(x.op)]
        stops = [x for x in outside if source_of(x).op.type not in VARIABLE_TYPES]

        def differentiate(targets: list[Any], seeds: Any) -> list[Any]:
            targets = [convert_to_tensor(y) for y in targets]
            unrecorded = [y for y in targets if y.op.id <= last and not self._is_recorded(y.op)]
            found = gradients(targets, sources, seeds, stop_gradients=stops + unrecorded)
            return [grad if x.op in followed else None for x, grad in zip(sources, found)]

        last = self._graph.version
        return differentiate

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
    ) -> Any:
        flat, seeds = (
            nest.flatten(sources),
            None if output_gradients is None else nest.flatten(output_gradients),
        )
        found = self._differentiator(flat)(nest.flatten(target), seeds)
        if _fills(unconnected_gradients):
            found = [zeros_like(x) if grad is None else grad for x, grad in zip(flat, found)]
        return nest.pack_sequence_as(sources, found)

    def jacobian(
        self,
        target: Any,
        sources: Any,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        differentiate = self._differentiator(nest.flatten(sources))
        return jacobians.whole(differentiate, target, sources, _fills(unconnected_gradients))

    def batch_jacobian(
        self,
        target: Any,
        source: Any,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        differentiate = self._differentiator([source])
        return jacobians.by_example(differentiate, target, source, _fills(unconnected_gradients))


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, with the gradient of the identity."""

    def passing(*grads: Any, variables: Any = None) -> Any:
        return grads if variables is None else (grads, [None] * len(variables))

    return custom_gradient(lambda *args: (f(*args), passing))
