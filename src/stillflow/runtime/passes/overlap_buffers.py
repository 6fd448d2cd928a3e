"""Orders the puts and takes of one run so that neither waits for ever for the other.

TensorFlow runs them side by side. Here a put begins before each take that it does not depend on, and only
waits for room after that take.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stillflow.base import dtypes
from stillflow.base.ordering import sources_first
from stillflow.graph.kernel import ExternalKernel, PendingPut
from stillflow.graph.registry import BufferAccess
from stillflow.runtime.ir.code import Code
from stillflow.runtime.ir.def_use import DefUse
from stillflow.runtime.ir.nodes import KernelNode, Node, every_node
from stillflow.runtime.ir.slots import Slots
from stillflow.runtime.passes.context import Context


def _accesses(node: Node, access: BufferAccess) -> bool:
    return isinstance(node, KernelNode) and node.rule.buffer is access


def _share_a_buffer(put: Node, take: Node) -> bool:
    """A queue is known by its handle, and a staging area by its name."""
    if name := put.op.attrs.get("shared_name"):
        return any(x.op.attrs.get("shared_name") == name for x in every_node([take]))
    return put.inputs[0] in take.inputs


def _sources(nodes: Sequence[Node]) -> dict[Node, list[Node]]:
    def_use = DefUse(nodes)
    return {node: def_use.sources(node) for node in nodes}


class _Precedence:
    """Which of a few nodes must come before which."""

    def __init__(self, nodes: Sequence[Node], few: Sequence[Node]) -> None:
        self._bits = {node: 1 << at for at, node in enumerate(few)}
        reached: dict[Node, int] = {}
        for node, sources in _sources(nodes).items():
            reached[node] = self._bits.get(node, 0)
            for source in sources:
                reached[node] |= reached[source]
        self._reached = {node: reached[node] for node in few}

    def are_unordered(self, one: Node, other: Node) -> bool:
        return not (self._reached[one] & self._bits[other] or self._reached[other] & self._bits[one])

    def order_if_free(self, first: Node, second: Node) -> None:
        if self.are_unordered(first, second):
            second.after += (first,)
            for node, reached in self._reached.items():
                if reached & self._bits[second]:
                    self._reached[node] |= self._reached[first]


def _finish(k: ExternalKernel, pending: PendingPut) -> None:
    pending.finish(k.run)


def _split(put: Node, slots: Slots) -> Node:
    """The node that begins `put`, which from now on only finishes it."""
    assert isinstance(put, KernelNode)
    if put.rule.begin_put is None:
        return put
    pending = slots.add(dtypes.resource, ())
    beginning = replace(put, kernel=put.rule.begin_put, outputs=[pending])
    put.kind, put.kernel, put.inputs, put.after = "FinishPut", _finish, [pending], ()
    return beginning


def _overlapped(nodes: list[Node], slots: Slots) -> list[Node]:
    puts = [node for node in nodes if _accesses(node, BufferAccess.PUT)]
    if not puts:
        return nodes
    takes = [node for node in nodes if any(_accesses(x, BufferAccess.TAKE) for x in every_node([node]))]
    given = _Precedence(nodes, puts + takes)
    pairs = [(put, take) for put in puts for take in takes if given.are_unordered(put, take)]
    if not pairs:
        return nodes
    # Other pairs matter too, since another thread may carry elements from one buffer to the other.
    closest = [pair for pair in pairs if _share_a_buffer(*pair)]
    beginnings = {put: _split(put, slots) for put in dict(pairs)}
    nodes = list(dict.fromkeys(x for node in nodes for x in (beginnings.get(node, node), node)))
    order = _Precedence(nodes, [*beginnings, *beginnings.values(), *takes])
    for group in (closest, pairs):
        for put, take in group:
            order.order_if_free(beginnings[put], take)
        for put, take in group:
            order.order_if_free(take, put)
    positions = {node: at for at, node in enumerate(nodes)}
    return sources_first(_sources(nodes), positions.__getitem__)


def overlap_buffers(code: Code, context: Context) -> None:
    for block in code.blocks():
        block.nodes[:] = _overlapped(block.nodes, code.slots)


def withdraw_unfinished_puts(nodes: Sequence[Node], env: Sequence[Any]) -> None:
    """A run that fails must not go on filling a buffer, or a retry would put its elements twice."""
    for node in every_node(nodes):
        if isinstance(node, KernelNode) and node.kernel is _finish and env[node.inputs[0]] is not None:
            env[node.inputs[0]].withdraw()
