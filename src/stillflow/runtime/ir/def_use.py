"""Which node makes each slot, and which use it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from stillflow.runtime.ir.nodes import N, Node


class DefUse:
    """Of one block, as it is now. A loop counts as one node."""

    def __init__(self, nodes: Sequence[Node], needed: Iterable[int] = ()) -> None:
        self._nodes = list(nodes)
        self._members = set(nodes)
        self.needed = set(needed)
        self.producers = {slot: node for node in nodes for slot in node.outputs}

    @cached_property
    def users(self) -> defaultdict[int, list[Node]]:
        """A node is listed once for each use."""
        users = defaultdict(list)
        for node in self._nodes:
            for slot in node.uses():
                users[slot].append(node)
        return users

    def is_used(self, slot: int) -> bool:
        return slot in self.needed or bool(self.users[slot])

    def is_used_once(self, slot: int) -> bool:
        return slot not in self.needed and len(self.users[slot]) == 1

    def sources(self, node: Node) -> list[Node]:
        """The nodes of the block that must run before this one."""
        makers = [self.producers[slot] for slot in node.uses() if slot in self.producers]
        return makers + [other for other in node.after if other in self._members]


def backward_slice(nodes: Sequence[N], needed: set[int], is_root: Callable[[N], bool]) -> list[N]:
    """The roots, and the nodes that they or the `needed` slots depend on. Adds what they use to `needed`."""
    awaited: set[Node] = set()
    kept = []
    for node in reversed(nodes):
        if node in awaited or not needed.isdisjoint(node.outputs) or is_root(node):
            kept.append(node)
            needed.update(node.uses())
            awaited.update(node.after)
    return kept[::-1]
