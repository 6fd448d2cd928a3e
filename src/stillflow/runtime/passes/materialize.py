"""Puts a barrier after each shared value that XLA must keep, rather than compute again for each reader.

It copies cheap elementwise work into every reader, and along a chain of residual sums, or through the
steps of an unrolled recurrent network, that is quadratic: to compile as well as to run.
"""

import math

from stillflow.graph.registry import Effect, Rule
from stillflow.runtime.ir.builder import Builder
from stillflow.runtime.ir.code import Code
from stillflow.runtime.ir.def_use import DefUse
from stillflow.runtime.ir.nodes import KernelNode, LoopNode, Node, every_node
from stillflow.runtime.passes.context import Context

# In elements. A smaller value stays in the cache, where reading it again costs little.
_LARGE = 1 << 14
# In ops. Shorter chains are cheaper to copy than to store.
_LONGEST_COPIED = 10
# XLA makes one function of a loop that touches under a kilobyte, and cannot have a barrier in that.
_SMALLEST_KEPT_IN_A_LOOP = 1 << 10
_BARRIER = Rule(lambda k, value: k.lax.optimization_barrier(value), shape=None)


def _is_heavy(node: Node) -> bool:
    return isinstance(node, KernelNode) and node.rule.flops is not None


class _Materializer:
    def __init__(self, code: Code, context: Context) -> None:
        self._slots = code.slots
        self._known = context.observed.values
        self._users = DefUse(list(every_node(code.nodes))).users
        self._stored_sources: dict[int, set[int]] = {}
        """For a value that is not kept, the large ones that computing it again would read."""
        self._lengths: dict[int, int] = {}
        """For such a value, how many ops that would take."""

    def _size(self, slot: int) -> int:
        shape = self._slots.shapes[slot]
        return 0 if shape is None or self._slots.is_constant(slot) else math.prod(shape)

    def _must_keep(self, node: KernelNode, slot: int) -> bool:
        if node.variables:  # a random draw is hundreds of ops an element
            return node.rule.effect is Effect.RANDOM and slot == node.outputs[0]
        readers, is_large = set(self._users[slot]), self._size(slot) >= _LARGE
        length = 1 + sum(self._lengths.get(source, 0) for source in set(node.inputs))
        inputs = [source for source in node.inputs if is_large and self._size(source) >= _LARGE]
        sources = {found for source in inputs for found in self._stored_sources.get(source, (source,))}
        extra_reads = (len(readers) - 1) * (len(sources) - 1)
        # A product's operand is stored anyway. Otherwise, keeping a value costs a write and a read.
        reads_too_much = sources and extra_reads > (0 if any(map(_is_heavy, readers)) else 2)
        if reads_too_much or (len(readers) > 1 and length > _LONGEST_COPIED):
            return True
        self._lengths[slot] = length
        if is_large:
            self._stored_sources[slot] = sources
        return False

    def rewrite(self, nodes: list[Node], smallest: int) -> None:
        rewritten: list[Node] = []
        for node in nodes:
            rewritten.append(node)
            if isinstance(node, LoopNode):
                self.rewrite(node.head, _SMALLEST_KEPT_IN_A_LOOP)
                self.rewrite(node.body, _SMALLEST_KEPT_IN_A_LOOP)
            if not isinstance(node, KernelNode) or _is_heavy(node):
                continue
            for at, slot in enumerate(node.outputs):
                is_computed = slot not in self._known and not self._slots.holds_handle(slot)
                if is_computed and self._size(slot) >= smallest and self._must_keep(node, slot):
                    node.outputs[at] = source = self._slots.add_like(slot)
                    Builder(rewritten, self._slots, node, node.guard).add("Keep", _BARRIER, [source], slot)
        nodes[:] = rewritten


def materialize(code: Code, context: Context) -> None:
    _Materializer(code, context).rewrite(code.nodes, smallest=1)
