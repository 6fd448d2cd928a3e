"""Estimates, in seconds, from counts and sizes alone. A clock would make the choice of tier unrepeatable."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from stillflow.graph.registry import Effect
from stillflow.native import resize
from stillflow.runtime.backends.host.sizes import Sizes
from stillflow.runtime.ir.nodes import KernelNode, LoopNode, MergeNode, Node, Slots, every_node

HOST_NODE = 5e-6
_HOST_ELEMENT = 1e-9
_HOST_FLOP = 1 / 40e9
_COMPILED_CALL = 25e-6
_COMPILE_BASE = 0.25
_COMPILE_NODE = 3e-3
_ASSUMED_TRIPS = 8
# These give an input, or a view of one, so compiling gains nothing on them.
_FREE = frozenset({"Assign", "AssignVariableOp", "Reshape", "StopGradient", "ExpandDims", "Squeeze", "Shape"})
if resize.IS_AVAILABLE:  # and the host's kernel for this is the faster one
    _FREE |= {"ResizeBilinear"}


def compile_cost(nodes: Sequence[Node]) -> float:
    return _COMPILE_BASE + _COMPILE_NODE * sum(type(node) is not Node for node in every_node(nodes))


def _kernel_cost(node: KernelNode, sizes: Sizes) -> float:
    flops = sizes.follow(node)
    if node.op.type in _FREE or not node.outputs:
        return 0
    elements = sum(math.prod(sizes.shapes[slot]) for slot in node.outputs)
    return HOST_NODE + _HOST_ELEMENT * elements * (1 + len(node.variables)) + _HOST_FLOP * flops


def _host_cost(nodes: Sequence[Node], sizes: Sizes) -> float:
    total, known = 0.0, sizes.shapes
    for node in nodes:
        if isinstance(node, KernelNode):
            total += _kernel_cost(node, sizes)
        elif isinstance(node, MergeNode):
            known[node.outputs[0]] = known.get(node.inputs[0])
        elif isinstance(node, LoopNode):
            known.update((entry.current, known.get(entry.initial)) for entry in node.carried)
            total += _ASSUMED_TRIPS * _host_cost(node.head + node.body, sizes)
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
    return _host_cost(nodes, Sizes(input_shapes, slots)) - _COMPILED_CALL


def gain_seen(gain: float, nodes: Sequence[Node], loop_steps: int) -> float:
    """The estimate, corrected by how many nodes a run's loops really went through."""
    if not loop_steps:
        return gain
    assumed = sum(len(node.head + node.body) for node in nodes if isinstance(node, LoopNode)) * _ASSUMED_TRIPS
    return max(gain, gain * loop_steps / assumed / 2, HOST_NODE * loop_steps)
