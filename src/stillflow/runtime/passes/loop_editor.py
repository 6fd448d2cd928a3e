"""What the passes that move work out of a loop share."""

from collections.abc import Callable, Iterator
from typing import Any

from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import RULES, Effect, Rule
from stillflow.runtime.ir.code import Code
from stillflow.runtime.ir.def_use import DefUse
from stillflow.runtime.ir.matching import Pattern
from stillflow.runtime.ir.nodes import KernelNode, LoopNode, Node, kernel_node
from stillflow.runtime.ir.slots import Slots

WHOLE = slice(None)


class LoopEditor:
    """Nodes that are added to `before` and `after` go around the loop."""

    def __init__(self, loop: LoopNode, slots: Slots, is_outermost: bool) -> None:
        self.loop = loop
        self.slots = slots
        self.is_outermost = is_outermost
        self.def_use = DefUse(loop.head + loop.body, [loop.predicate, *loop.needed_of_body()])
        self.invariants = set(loop.inputs)
        self.before: list[Node] = []
        self.after: list[Node] = []

    def matches(self, pattern: Pattern) -> list[dict[str, Any]]:
        return [found for node in self.loop.body if (found := pattern.match(node, self.def_use))]

    def constant(self, slot: int) -> Any:
        return self.slots.constants[slot].tolist() if self.slots.is_constant(slot) else None

    def replace(self, node: Node, replacements: list[Node]) -> None:
        at = self.loop.body.index(node)
        self.loop.body[at : at + 1] = replacements

    def add(
        self,
        nodes: list[Node],
        kind: str,
        rule: Rule,
        origin: Node,
        inputs: list[int],
        output: int,
        **attrs: Any,
    ) -> int:
        guard = self.loop.guard if nodes is self.before or nodes is self.after else ()
        nodes.append(
            kernel_node(kind, rule, origin.op, inputs, [output], attrs=attrs, guard=guard, can_fail=False)
        )
        return output

    def compute(
        self,
        nodes: list[Node],
        kind: str,
        kernel: Callable[..., Array],
        origin: Node,
        inputs: list[int],
        shape: tuple[int, ...],
        effect: Effect = Effect.PURE,
    ) -> int:
        """Adds a node whose result has the type of `origin`'s, and gives its slot."""
        output = self.slots.add(self.slots.dtypes[origin.outputs[0]], shape)
        return self.add(nodes, kind, Rule(kernel, None, effect=effect), origin, inputs, output)

    def multiply(self, nodes: list[Node], origin: Node, a: int, b: int, transpose_a: bool = False) -> int:
        shape = self.slots.shapes[a][transpose_a], self.slots.shapes[b][1]
        output = self.slots.add(self.slots.dtypes[a], shape)
        return self.add(
            nodes,
            "MatMul",
            RULES["MatMul"],
            origin,
            [a, b],
            output,
            transpose_a=transpose_a,
            transpose_b=False,
        )

    def weight_shape(self, product: KernelNode) -> tuple[int, int] | None:
        """Of a product's right factor as it is multiplied, if that is the same in every iteration."""
        left, weight = product.inputs
        if product.attrs["transpose_a"] or weight not in self.invariants or self.slots.shapes[left] is None:
            return None
        shape = self.slots.shapes[weight]
        return shape[::-1] if product.attrs["transpose_b"] else shape

    def weight_part(self, product: KernelNode, rows: slice = WHOLE, columns: slice = WHOLE) -> int:
        """Cuts that factor before the loop."""
        is_flipped = product.attrs["transpose_b"]

        def part(k: Kernel, weight: Array) -> Array:
            return (weight.T if is_flipped else weight)[rows, columns]

        whole = self.weight_shape(product)
        assert whole is not None
        shape = len(range(whole[0])[rows]), len(range(whole[1])[columns])
        return self.compute(self.before, "WeightPart", part, product, product.inputs[1:], shape)


def edit_loops(code: Code) -> Iterator[LoopEditor]:
    for block in code.blocks():
        for loop in [node for node in block.nodes if isinstance(node, LoopNode)]:
            yield (editor := LoopEditor(loop, code.slots, block.nodes is code.nodes))
            loop.capture()
            at = block.nodes.index(loop)
            block.nodes[at : at + 1] = [*editor.before, loop, *editor.after]
