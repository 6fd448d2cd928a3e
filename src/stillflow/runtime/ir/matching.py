"""Finds trees of nodes."""

from typing import Any

from stillflow.runtime.ir.def_use import DefUse
from stillflow.runtime.ir.nodes import KernelNode, Node


class Pattern:
    """An unguarded node of one of `kinds`, which a match calls `name`, with these attributes.

    Its first inputs are each given as a name for the slot, or as a pattern for the node that makes it.
    """

    def __init__(self, name: str, kinds: str, *inputs: "Pattern | str", **attrs: Any) -> None:
        self._name, self._kinds, self._inputs, self._attrs = name, kinds.split(), inputs, attrs

    def match(self, node: Node | None, def_use: DefUse) -> dict[str, Any] | None:
        if not isinstance(node, KernelNode) or node.kind not in self._kinds or node.guard:
            return None
        if any(node.attrs[name] != value for name, value in self._attrs.items()):
            return None
        found: dict[str, Any] = {self._name: node}
        for wanted, slot in zip(self._inputs, node.inputs):
            if isinstance(wanted, str):
                found[wanted] = slot
            elif (inner := wanted.match_slot(slot, def_use)) is None:
                return None
            else:
                found.update(inner)
        return found

    def match_slot(self, slot: int, def_use: DefUse) -> dict[str, Any] | None:
        return self.match(def_use.producers.get(slot), def_use)
