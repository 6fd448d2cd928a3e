"""Decides which shared values XLA must keep rather than compute again for each of their readers.

It copies cheap elementwise work into every reader, and along a chain of residual sums, or through the
steps of an unrolled recurrent network, that is quadratic: to compile as well as to run.
"""

from collections import defaultdict
from collections.abc import Sequence

import jax

from stillflow.graph.kernel import Array
from stillflow.graph.registry import Effect
from stillflow.runtime.ir.nodes import SHAPE_READERS, KernelNode, Node, every_node

_LARGE = 1 << 14
_LONGEST_COPIED = 10
# XLA makes one function of a loop that touches under a kilobyte, and cannot have a barrier in that.
_SMALLEST_KEPT_IN_A_LOOP = 1 << 10


def _is_large(value: Array) -> bool:
    return isinstance(value, jax.Array) and value.size >= _LARGE


def _is_heavy(node: Node) -> bool:
    return isinstance(node, KernelNode) and node.rule.flops is not None


class Sharing:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._readers: dict[int, set[Node]] = defaultdict(set)
        for node in every_node(nodes):
            if node.op.type not in SHAPE_READERS:
                for slot in node.inputs:
                    self._readers[slot].add(node)
        self._stored_sources: dict[int, set[int]] = {}
        """For a value that is not kept, the large ones that computing it again would read."""

        self._lengths: dict[int, int] = {}
        """For such a value, how many ops that would take."""

    def settle(self, node: KernelNode, slot: int, env: list[Array], is_in_loop: bool) -> None:
        if not isinstance(env[slot], jax.Array) or _is_heavy(node):
            return
        if is_in_loop and env[slot].size < _SMALLEST_KEPT_IN_A_LOOP:
            return
        if node.variables:
            if node.rule.effect is Effect.RANDOM and slot == node.outputs[0]:  # hundreds of ops an element
                env[slot] = jax.lax.optimization_barrier(env[slot])
            return
        readers = self._readers[slot]
        length = 1 + sum(self._lengths.get(source, 0) for source in set(node.inputs))
        inputs = [source for source in node.inputs if _is_large(env[slot]) and _is_large(env[source])]
        sources = {found for source in inputs for found in self._stored_sources.get(source, (source,))}
        extra_reads = (len(readers) - 1) * (len(sources) - 1)
        reads_too_much = sources and extra_reads > (0 if any(map(_is_heavy, readers)) else 2)
        if reads_too_much or (len(readers) > 1 and length > _LONGEST_COPIED):
            env[slot] = jax.lax.optimization_barrier(env[slot])
            return
        self._lengths[slot] = length
        if _is_large(env[slot]):
            self._stored_sources[slot] = sources
