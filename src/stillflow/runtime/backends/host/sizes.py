"""Foresees the shapes of a run's values from those of its inputs, and guesses where data decides them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.arguments import as_results
from stillflow.base.errors import OpError
from stillflow.graph.host_kernel import HostKernel
from stillflow.graph.registry import Effect, Trait
from stillflow.graph.shape_query import ShapeQuery, output_shapes
from stillflow.runtime.ir.nodes import KernelNode, Node, every_node
from stillflow.runtime.ir.slots import Slots
from stillflow.runtime.ir.static import static_nodes

# Guesses feed on guesses, and would otherwise grow without bound through a deep graph.
_MOST_GUESSED = 1 << 22
# Only results as short as a shape are worth computing for a guess.
_LONGEST_SHAPE = 8


def _guess(shape: shapes.Shape, like: Sequence[Any]) -> tuple[int, ...]:
    """`shape` with its unknown sizes filled in so that it is about as large as the largest of `like`."""
    largest = max(like, key=math.prod, default=())
    if shape is None:
        return largest
    rest = max(min(math.prod(largest), _MOST_GUESSED) // (math.prod(filter(None, shape)) or 1), 1)
    first = shape.index(None) if None in shape else -1
    return tuple(rest if at == first else 1 if size is None else size for at, size in enumerate(shape))


class Sizes:
    def __init__(self, nodes: Sequence[Node], input_shapes: Mapping[int, Any], slots: Slots) -> None:
        self.shapes = dict(input_shapes)
        self._slots = slots
        self._static = set(static_nodes(every_node(nodes), slots.is_constant))
        self._values = slots.constants.copy()
        given = [shape for slot, shape in input_shapes.items() if shape and slot not in slots.variables]
        self._batch = max(given, key=math.prod, default=(1,))[0]

    def follow(self, node: KernelNode) -> float:
        """Works out the shapes of the node's outputs. Gives the arithmetic that its rule counts."""
        stated = self._slots.shapes
        inputs = [self.shapes.get(slot) or _guess(stated[slot], ()) for slot in node.inputs]
        values = [self._values[slot] for slot in node.inputs]
        query = ShapeQuery(node.op, inputs[: len(node.op.inputs)], values)
        flops, inferred = 0.0, [stated[slot] for slot in node.outputs]
        try:
            if node.rule.shape is not None and not node.variables:
                found = output_shapes(node.rule.shape(query), len(node.op.outputs))
                inferred[: len(found)] = map(shapes.merge, found, inferred)
            if node.rule.flops is not None:
                flops = node.rule.flops(query, _guess(inferred[0], inputs))
            if self._is_shape_arithmetic(node, inferred):
                self._evaluate(node, inputs, values)
        except (OpError, ValueError, IndexError, OverflowError):
            pass  # a guessed size did not fit, or the run is about to fail
        if node.rule.effect is Effect.MUTATES_HANDLES:  # an element of a sequence has the batch's size
            inferred = [shape and (shape[0] or self._batch, *shape[1:]) for shape in inferred]
        self.shapes.update((slot, _guess(shape, inputs)) for slot, shape in zip(node.outputs, inferred))
        return flops

    def _is_shape_arithmetic(self, node: KernelNode, outputs: Sequence[shapes.Shape]) -> bool:
        return (
            node in self._static
            and not node.variables
            and all(
                self._slots.dtypes[slot].is_integer and 0 < (shapes.size_of(shape) or 0) <= _LONGEST_SHAPE
                for slot, shape in zip(node.outputs, outputs)
            )
        )

    def _evaluate(self, node: KernelNode, inputs: Sequence[Any], values: Sequence[Any]) -> None:
        if node.has(Trait.READS_SHAPE):
            values = [np.broadcast_to(False, shape) for shape in inputs]
        if not all(isinstance(value, np.ndarray) for value in values):
            return
        results = as_results(node.kernel(HostKernel(node.op), *values))
        for slot, result in zip(node.outputs, results):
            self._values[slot] = np.asarray(result, self._slots.dtypes[slot].numpy)
