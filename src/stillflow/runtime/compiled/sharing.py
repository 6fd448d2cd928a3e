"""Decides which shared values XLA must keep rather than compute again for each of their readers.

It copies cheap elementwise work into every reader, and along a chain of residual sums that is quadratic.
"""

from collections import defaultdict
from collections.abc import Sequence

import jax

from stillflow.graph.kernel import Array
from stillflow.runtime.nodes import SHAPE_READERS, KernelNode, Node, every_node

_LARGE = 1 << 14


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

    def settle(self, node: KernelNode, slot: int, env: list[Array]) -> None:
        if not _is_large(env[slot]) or _is_heavy(node) or node.variables:
            return
        inputs = [source for source in node.inputs if _is_large(env[source])]
        sources = {found for source in inputs for found in self._stored_sources.get(source, (source,))}
        readers = self._readers[slot]
        extra_reads = (len(readers) - 1) * (len(sources) - 1)
        if sources and extra_reads > (0 if any(map(_is_heavy, readers)) else 2):
            env[slot] = jax.lax.optimization_barrier(env[slot])
        else:
            self._stored_sources[slot] = sources
