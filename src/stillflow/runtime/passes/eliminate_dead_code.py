"""Removes the nodes that have no effect, cannot fail, and whose results nobody reads."""

from stillflow.graph.registry import Effect
from stillflow.runtime.ir.code import Code
from stillflow.runtime.ir.nodes import LoopNode, Node
from stillflow.runtime.passes.context import Context


def _only_computes(node: Node) -> bool:
    is_inert = node.effects() <= {Effect.PURE, Effect.READS_VARIABLES} and not node.can_fail
    return is_inert and not isinstance(node, LoopNode)


def eliminate_dead_code(code: Code, context: Context) -> None:
    for nodes, needed in code.blocks():
        used = {*needed, *code.slots.variables}
        awaited: set[Node] = set()
        kept = []
        for node in reversed(nodes):
            if node in awaited or not used.isdisjoint(node.outputs) or not _only_computes(node):
                kept.append(node)
                used.update(node.uses())
                awaited.update(node.after)
        nodes[:] = reversed(kept)
