"""Finds the slots whose values compiled code must be specialized on, because they decide shapes."""

from collections.abc import Sequence

from stillflow.base import shapes
from stillflow.graph.registry import Effect
from stillflow.runtime.ir.def_use import DefUse
from stillflow.runtime.ir.nodes import KernelNode, LoopNode, MergeNode, Node, every_node
from stillflow.runtime.ir.slots import Slots
from stillflow.runtime.ir.static import is_pure, operands, static_nodes

# In elements: as long as a shape gets.
_TINY = 8


def _likely_known(nodes: Sequence[Node], slots: Slots) -> set[int]:
    """What loops and handles give is often a count or a shape. Specialization corrects that hope."""
    hopeful = [x for x in nodes if isinstance(x, LoopNode) or Effect.MUTATES_HANDLES in x.effects()]
    known = {slot for node in hopeful for slot in node.outputs}
    derived = static_nodes(nodes, lambda slot: slot in known or slots.is_constant(slot))
    return known.union(*(node.outputs for node in derived))


def static_arguments(nodes: Sequence[Node], slots: Slots) -> set[int]:
    compilable = list(every_node(node for node in nodes if not node.host_reason))
    known, producers = _likely_known(compilable, slots), DefUse(compilable).producers
    pending = [node.inputs[at] for node in compilable if isinstance(node, KernelNode) for at in node.static]

    def is_settled(slot: int) -> bool:
        return slot in known or slots.is_constant(slot)

    def is_small(slot: int) -> bool:
        size = shapes.size_of(slots.shapes[slot])
        return is_settled(slot) or (size is not None and size <= _TINY)

    found, seen = set(), set()
    while pending:
        if (slot := pending.pop()) in seen or is_settled(slot):
            continue
        seen.add(slot)
        node = producers.get(slot)
        # Arithmetic on a few numbers is left to specialization. A summary of much data, such as the longest
        # of a batch's lengths, takes far fewer values than the data does, so it is the better argument.
        if node and is_pure(node) and (isinstance(node, MergeNode) or all(map(is_small, node.inputs))):
            pending += operands(node)
        else:
            found.add(slot)
    return found
