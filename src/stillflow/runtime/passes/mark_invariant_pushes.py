"""Finds the values that a loop pushes for its gradient and never changes, so that one copy is kept."""

from collections.abc import Sequence

from stillflow.graph.kernel import Guarantee
from stillflow.graph.registry import Trait
from stillflow.runtime.ir.code import Code
from stillflow.runtime.ir.nodes import KernelNode, LoopNode, Node
from stillflow.runtime.passes.context import Context


def _mark(nodes: Sequence[Node], enclosing: list[set[int]]) -> None:
    """`enclosing` has the inputs of each loop around the nodes, outermost first."""
    for node in nodes:
        if node.guard:  # a value from inside a compiled branch cannot be used after it
            continue
        if isinstance(node, LoopNode):
            _mark(node.head + node.body, [*enclosing, set(node.inputs)])
        elif isinstance(node, KernelNode) and node.has(Trait.PUSHES):
            stack, value = node.inputs
            if value in next((inputs for inputs in enclosing if stack in inputs), ()):
                node.guarantees |= Guarantee.INVARIANT


def mark_invariant_pushes(code: Code, context: Context) -> None:
    _mark(code.nodes, [])
