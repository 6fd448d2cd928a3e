"""Estimates, in seconds, from counts and sizes alone. A clock would make the choice of tier unrepeatable."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from stillflow.base import shapes
from stillflow.graph.registry import Effect
from stillflow.graph.shape_query import ShapeQuery, output_shapes
from stillflow.runtime.nodes import KernelNode, LoopNode, MergeNode, Node, Slots, every_node

HOST_NODE = 5e-6
_HOST_ELEMENT = 1e-9
_HOST_FLOP = 1 / 40e9
_COMPILED_CALL = 25e-6
_COMPILE_BASE = 0.25
_COMPILE_NODE = 3e-3
_ASSUMED_TRIPS = 8
# Guesses feed on guesses, and would otherwise grow without bound through a deep graph.
_MOST_GUESSED = 1 << 22
_BATCH = -1
"""Stands among the slots for the first size of the largest input."""
# These give an input, or a view of one, so compiling gains nothing on them.
_FREE = frozenset({"Assign", "AssignVariableOp", "Reshape", "StopGradient", "ExpandDims", "Squeeze", "Shape"})


def compile_cost(nodes: Sequence[Node]) -> float:
    return _COMPILE_BASE + _COMPILE_NODE * sum(type(node) is not Node for node in every_node(nodes))


def _guess(shape: shapes.Shape, like: Sequence[Any], regroups: bool = True) -> tuple[int, ...]:
    """`shape` with its unknown sizes filled in so that it is about as large as the largest of `like`."""
    largest = max(like, key=math.prod, default=())
    if shape is None:
        return largest
    rest = max(min(math.prod(largest), _MOST_GUESSED) // (math.prod(filter(None, shape)) or 1), 1)
    if not regroups:  # or each product of a sequence with itself would square its length
        rest = min(rest, max(largest, default=1))
    first = shape.index(None) if None in shape else -1
    return tuple(rest if at == first else 1 if size is None else size for at, size in enumerate(shape))


def _kernel_cost(node: KernelNode, known: dict[int, Any], slots: Slots) -> float:
    inputs = [known.get(slot) or _guess(slots.shapes[slot], ()) for slot in node.inputs]
    count = len(node.op.inputs)
    query = ShapeQuery(node.op, inputs[:count], [slots.constants[slot] for slot in node.inputs[:count]])
    flops, inferred = 0.0, [slots.shapes[slot] for slot in node.outputs]
    try:
        if node.rule.shape is not None and not node.variables:
            found = output_shapes(node.rule.shape(query), len(node.op.outputs))
            inferred[: len(found)] = map(shapes.merge, found, inferred)
        if node.rule.flops is not None:
            flops = node.rule.flops(query, _guess(inferred[0], inputs))
    except (ValueError, IndexError):
        pass  # a guessed size did not fit, or the run is about to fail
    if node.rule.effect is Effect.MUTATES_HANDLES:  # an element of a sequence has the batch's size
        inferred = [shape and (shape[0] or known[_BATCH], *shape[1:]) for shape in inferred]
    regroups = node.op.type in _FREE
    known.update((slot, _guess(shape, inputs, regroups)) for slot, shape in zip(node.outputs, inferred))
    if node.op.type in _FREE or not node.outputs:
        return 0
    elements = sum(math.prod(known[slot]) for slot in node.outputs)
    return HOST_NODE + _HOST_ELEMENT * elements * (1 + len(node.variables)) + _HOST_FLOP * flops


def _host_cost(nodes: Sequence[Node], known: dict[int, Any], slots: Slots) -> float:
    total = 0.0
    for node in nodes:
        if isinstance(node, KernelNode):
            total += _kernel_cost(node, known, slots)
        elif isinstance(node, MergeNode):
            known[node.outputs[0]] = known.get(node.inputs[0])
        elif isinstance(node, LoopNode):
            known.update((entry.current, known.get(entry.initial)) for entry in node.carried)
            total += _ASSUMED_TRIPS * _host_cost(node.head + node.body, known, slots)
            known.update(zip(node.outputs, map(known.get, node.results)))
    return total


def gain_per_run(nodes: Sequence[Node], input_shapes: Mapping[int, Any], slots: Slots) -> float:
    """About how much time compiled code would save each run."""
    working = [node for node in nodes if type(node) is not Node and node.op.type not in _FREE]
    match working:
        case [KernelNode(variables=[]) as only] if (
            only.rule.flops is None and only.rule.effect is Effect.PURE
        ):
            return 0  # one pass over memory, with nothing to fuse it with
    given = [shape for slot, shape in input_shapes.items() if shape and slot not in slots.variables]
    batch = max(given, key=math.prod, default=(1,))[0]
    return _host_cost(nodes, {**input_shapes, _BATCH: batch}, slots) - _COMPILED_CALL


def gain_seen(gain: float, nodes: Sequence[Node], loop_steps: int) -> float:
    """The estimate, corrected by how many nodes a run's loops really went through."""
    if not loop_steps:
        return gain
    assumed = sum(len(node.head + node.body) for node in nodes if isinstance(node, LoopNode)) * _ASSUMED_TRIPS
    return max(gain, gain * loop_steps / assumed / 2, HOST_NODE * loop_steps)
