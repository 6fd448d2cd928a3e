"""Tells a run that only gives variables new values, and so is unlikely to come often, from a step."""

from collections.abc import Sequence

from stillflow.graph.registry import Effect
from stillflow.runtime.ir.nodes import KernelNode, Node, Slots
from stillflow.runtime.state.session import Stored

_ASSIGNS = ("Assign", "AssignVariableOp")


def is_initializer(nodes: Sequence[Node], slots: Slots) -> bool:
    """Whether it writes variables, each whole and with a value that owes nothing to its old one."""
    writes = [node for node in nodes if Effect.WRITES_VARIABLES in node.effects()]
    if not writes or not all(isinstance(x, KernelNode) and x.op.type in _ASSIGNS for x in writes):
        return False
    bits: dict[Stored, int] = {x: 1 << at for at, x in enumerate(set(slots.variables.values()))}
    sources = {slot: bits[variable] for slot, variable in slots.variables.items()}
    for node in nodes:
        read = 0
        for slot in node.inputs:
            read |= sources.get(slot, 0)
        for slot in node.outputs:
            sources[slot] = sources.get(slot, 0) | read
    return not any(sources.get(x.inputs[1], 0) & bits[slots.variables[x.inputs[0]]] for x in writes)
