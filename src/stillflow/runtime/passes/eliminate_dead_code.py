"""Removes the nodes that have no effect, cannot fail, and whose results nobody reads."""

from stillflow.graph.registry import Effect
from stillflow.runtime.ir.code import Code
from stillflow.runtime.ir.def_use import backward_slice
from stillflow.runtime.ir.nodes import LoopNode, Node
from stillflow.runtime.passes.context import Context


def _must_run(node: Node) -> bool:
    has_effect = not node.effects() <= {Effect.PURE, Effect.READS_VARIABLES}
    return has_effect or node.can_fail or isinstance(node, LoopNode)


def eliminate_dead_code(code: Code, context: Context) -> None:
    for nodes, needed in code.blocks():
        nodes[:] = backward_slice(nodes, {*needed, *code.slots.variables}, _must_run)
