"""Lets an update in place stay in place in a segment that can fail, which must then change no variable.

Choosing between the old and the new value afterwards would copy the variable. So the write itself comes
after the last check, and is told whether they all held.
"""

from dataclasses import replace

from stillflow.graph.kernel import Guarantee
from stillflow.graph.registry import Trait
from stillflow.runtime.ir.code import Code, Commit
from stillflow.runtime.ir.def_use import DefUse
from stillflow.runtime.ir.nodes import KernelNode, Node
from stillflow.runtime.passes.context import Context


def _writers(commit: Commit, def_use: DefUse) -> list[Node]:
    """The nodes that lead from a variable's old value to its new one, or none unless all are in place."""
    writers: list[Node] = []
    slot = commit.after
    while slot != commit.before:
        node = def_use.producers.get(slot)
        if not isinstance(node, KernelNode) or not node.has(Trait.IN_PLACE) or node.guard:
            return []
        writers.append(node)
        versions = node.outputs[-len(node.variables) :]
        slot = node.inputs[node.variables[versions.index(slot)]]
    return writers


def mask_writes(code: Code, context: Context) -> None:
    last_check = max((at for at, node in enumerate(code.nodes) if node.can_fail), default=None)
    if last_check is None:
        return
    def_use = DefUse(code.nodes)
    chains = {commit: _writers(commit, def_use) for commit in code.commits}
    writers = {node for chain in chains.values() for node in chain}
    masked: dict[int, int] = {}
    for at, node in enumerate(code.nodes.copy()):
        if node not in writers or not isinstance(node, KernelNode):
            continue
        if at > last_check and masked.keys().isdisjoint(node.inputs):
            node.guarantees |= Guarantee.MASKED
            continue
        # The first write stays for its checks and its readers. With none, XLA drops it.
        inputs = [
            masked.get(slot, slot) if at in node.variables else slot for at, slot in enumerate(node.inputs)
        ]
        outputs = list(map(code.slots.add_version_like, node.outputs))
        masked.update(zip(node.outputs, outputs))
        guarantees = node.guarantees | Guarantee.MASKED
        code.nodes.append(
            replace(node, inputs=inputs, outputs=outputs, guarantees=guarantees, can_fail=False)
        )
    code.commits = [
        Commit(commit.before, masked.get(commit.after, commit.after), is_masked=True)
        if chains[commit]
        else commit
        for commit in code.commits
    ]
