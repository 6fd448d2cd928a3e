"""What a pass works on: nodes with their slots, inputs and results."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from stillflow.runtime.ir.nodes import LoopNode, Node, outside_inputs
from stillflow.runtime.ir.slots import Slots
from stillflow.runtime.state.variables import Stored


class Commit(NamedTuple):
    """A variable's value before a specialized segment, and after it if no check fails."""

    before: int
    after: int
    is_masked: bool = False
    """Whether `after` is `before` if one does."""


class Block(NamedTuple):
    """A straight run of nodes, which a pass changes in place, and the slots that must outlive it."""

    nodes: list[Node]
    needed: list[int]


@dataclass(eq=False)
class Code:
    nodes: list[Node]
    slots: Slots
    inputs: list[int]
    """The slots that no node makes and that are not constants. One that is given no value holds None."""
    results: list[int]
    stored: dict[int, Stored] = field(default_factory=dict)
    """The inputs that are taken from variables. A loop's head and body have none."""
    commits: list[Commit] = field(default_factory=list)
    """Only in a specialized segment. Elsewhere, each variable's last version is stored."""

    @classmethod
    def of(
        cls, nodes: Sequence[Node], slots: Slots, results: Sequence[int], stored: Mapping[int, Stored]
    ) -> "Code":
        made = {slot for node in nodes for slot in node.outputs}
        used = dict.fromkeys([*outside_inputs(nodes), *results, *stored])
        inputs = [slot for slot in used if slot not in made and not slots.is_constant(slot)]
        return cls(list(nodes), slots, inputs, list(results), dict(stored))

    def needed(self) -> list[int]:
        return self.results + [commit.after for commit in self.commits]

    def blocks(self) -> Iterator[Block]:
        """Innermost and last first. A loop's inputs are brought up to date after its own blocks."""
        return _blocks(Block(self.nodes, self.needed()))

    def substitute(self, replacements: Mapping[int, int]) -> None:
        """Has whatever uses a key use its value instead."""

        def use(slot: int) -> int:
            return replacements.get(slot, slot)

        for node in self.nodes:
            node.rename(use)
        self.results = list(map(use, self.results))
        self.commits = [commit._replace(after=use(commit.after)) for commit in self.commits]


def _blocks(block: Block) -> Iterator[Block]:
    for node in block.nodes:
        if isinstance(node, LoopNode):
            yield from _blocks(Block(node.body, node.needed_of_body()))
            yield from _blocks(Block(node.head, node.needed_of_head()))
            node.capture()
    yield block
