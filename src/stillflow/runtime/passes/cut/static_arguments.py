"""Finds the slots whose values compiled code must be specialized on, because they decide shapes."""

from collections.abc import Sequence

from stillflow.base import shapes
from stillflow.graph.registry import Effect
from stillflow.runtime.ir.nodes import SHAPE_READERS, KernelNode, LoopNode, MergeNode, Node, Slots, every_node

_TINY = 8


def _is_arithmetic(node: Node | None) -> bool:
    """Whether tracing works the outputs out when it knows the inputs."""
    if node is None or node.host_reason:
        return False
    return isinstance(node, MergeNode) or (isinstance(node, KernelNode) and node.rule.effect is Effect.PURE)


def _known_while_tracing(nodes: Sequence[Node], slots: Slots) -> set[int]:
    """Slots that follow from constants and shapes. Tracing corrects the hopeful guesses."""
    known: set[int] = set()
    for node in every_node(nodes):
        hopeful = isinstance(node, LoopNode) or Effect.MUTATES_HANDLES in node.effects()
        inputs = node.uses() if isinstance(node, MergeNode) else node.inputs
        derived = _is_arithmetic(node) and all(slot in known or slots.is_constant(slot) for slot in inputs)
        if derived or (not node.host_reason and (hopeful or node.op.type in SHAPE_READERS)):
            known.update(node.outputs)
    return known


def find_keys(nodes: Sequence[Node], slots: Slots) -> set[int]:
    known = _known_while_tracing(nodes, slots)
    producers = {slot: node for node in every_node(nodes) for slot in node.outputs}
    compilable = every_node(node for node in nodes if not node.host_reason)
    pending = [node.inputs[at] for node in compilable if isinstance(node, KernelNode) for at in node.static]

    def is_settled(slot: int) -> bool:
        return slot in known or slots.is_constant(slot)

    def is_tiny(slot: int) -> bool:
        size = shapes.size_of(slots.shapes[slot])
        return size is not None and size <= _TINY

    keys, seen = set(), set()
    while pending:
        if (slot := pending.pop()) in seen or is_settled(slot):
            continue
        seen.add(slot)
        node = producers.get(slot)
        # Arithmetic on a few numbers is left to tracing. A summary of much data, such as the longest
        # of a batch's lengths, takes far fewer values than the data does, so it is the better key.
        if node is not None and _is_arithmetic(node):
            inputs = node.uses() if isinstance(node, MergeNode) else node.inputs
            if isinstance(node, MergeNode) or all(is_settled(x) or is_tiny(x) for x in inputs):
                pending += inputs
                continue
        keys.add(slot)
    return keys
