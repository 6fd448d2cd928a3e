"""Tells a run that only gives variables new values, and so is unlikely to come often, from a step."""

from collections.abc import Sequence

from stillflow.graph.registry import Effect, Trait
from stillflow.runtime.ir.nodes import KernelNode, Node, every_node
from stillflow.runtime.ir.slots import Slots
from stillflow.runtime.state.variables import Stored


def is_initializer(nodes: Sequence[Node], slots: Slots) -> bool:
    """Whether it writes variables, each whole and with a value that owes nothing to its old one."""
    writes = [node for node in nodes if Effect.WRITES_VARIABLES in node.effects()]
    if not writes or not all(x.has(Trait.ASSIGNS) for x in writes):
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


def initializer_wait(nodes: Sequence[Node]) -> int:
    """How many runs a part of an initializer spends on the host, however large it is.

    Cross-validation initializes again for each fold, and compiled random fills take many times their size
    in scratch space. A part with products may well be a network whose answer is kept in a variable.
    """
    has_products = any(isinstance(x, KernelNode) and x.rule.flops is not None for x in every_node(nodes))
    return 2 if has_products else 32
