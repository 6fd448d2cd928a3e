"""Removes nodes whose results nobody reads."""

from collections.abc import Collection

from stillflow.runtime.ir.nodes import LoopNode, MergeNode, Node, Slots


def drop_unused_merges(nodes: list[Node], needed: Collection[int], slots: Slots) -> list[Node]:
    """Removes Merge's second output, which almost nobody reads."""
    used = {*needed, *(slot for node in nodes for slot in node.uses())}
    waited_for = {other for node in nodes for other in node.after}
    kept = []
    for node in nodes:
        if isinstance(node, LoopNode):
            inner = [node.predicate, *node.results, *(entry.following for entry in node.carried)]
            node.body = drop_unused_merges(node.body, inner, slots)
            node.head = drop_unused_merges(node.head, inner + [s for x in node.body for s in x.uses()], slots)
        unused = isinstance(node, MergeNode) and node.outputs[0] not in used
        if not unused or node in waited_for or node.outputs[0] in slots.variables:
            kept.append(node)
    return kept
