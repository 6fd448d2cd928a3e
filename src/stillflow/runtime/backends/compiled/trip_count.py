"""Finds how often a loop runs by running its counters alone. Gradients size their stacks by it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from stillflow.graph.kernel import is_concrete
from stillflow.graph.registry import Effect
from stillflow.runtime.ir.nodes import SHAPE_READERS, KernelNode, LoopNode, Node

if TYPE_CHECKING:
    from stillflow.runtime.backends.compiled.tracer import Tracer

_MOST_TRIPS = 1 << 15


@dataclass(frozen=True)
class Trips:
    bound: int | None = None
    counters: dict[int, np.ndarray] = field(default_factory=dict)
    """The counters' final values, by slot, if `bound` is exact."""


def _computable(tracer: "Tracer", node: LoopNode, counters: set[int]) -> tuple[set[int], list[KernelNode]]:
    """The slots that follow from `counters` and from what is known outside, and the nodes that make them."""
    outside = set(node.inputs)
    known = counters | {slot for slot in outside if is_concrete(tracer.env[slot])}
    nodes = []
    for inner in node.head + node.body:
        if isinstance(inner, KernelNode) and inner.rule.effect is Effect.PURE and not inner.guard:
            reads_shapes = inner.op.type in SHAPE_READERS and outside.issuperset(inner.inputs)
            if reads_shapes or known.issuperset(inner.inputs):
                known.update(inner.outputs)
                nodes.append(inner)
    return known, nodes


def _conjuncts(predicate: int, head: list[Node]) -> list[int]:
    """Conditions that must each hold for the loop to go on."""
    for node in head:
        if predicate in node.outputs and node.op.type == "LogicalAnd":
            return [slot for operand in node.inputs for slot in _conjuncts(operand, head)]
    return [predicate]


def _feeding(nodes: list[KernelNode], slots: set[int]) -> list[KernelNode]:
    kept = []
    for node in reversed(nodes):
        if not slots.isdisjoint(node.outputs):
            slots.update(node.inputs)
            kept.append(node)
    return kept[::-1]


def count_trips(tracer: "Tracer", node: LoopNode) -> Trips:
    env = tracer.env
    counters = [x for x in node.carried if is_concrete(env[x.initial]) and env[x.initial].dtype.kind == "i"]
    counters = [entry for entry in counters if not env[entry.initial].shape]
    while True:
        known, nodes = _computable(tracer, node, {entry.current for entry in counters})
        if all(entry.following in known for entry in counters):
            break
        counters = [entry for entry in counters if entry.following in known]
    conjuncts = _conjuncts(node.predicate, node.head)
    conditions = [slot for slot in conjuncts if slot in known]
    if not conditions:
        return Trips()
    nodes = _feeding(nodes, {*conditions, *(entry.following for entry in counters)})
    head = [inner for inner in nodes if inner in node.head]
    values = [env[entry.initial] for entry in counters]
    for trips in range(_MOST_TRIPS):
        for entry, value in zip(counters, values):
            env[entry.current] = value
        for inner in head:
            tracer.kernel(inner)
        if not all(np.all(env[slot]) for slot in conditions):
            final = {entry.current: value for entry, value in zip(counters, values)}
            return Trips(trips, final if conditions == conjuncts else {})
        for inner in nodes[len(head) :]:
            tracer.kernel(inner)
        values = [env[entry.following] for entry in counters]
    return Trips()
