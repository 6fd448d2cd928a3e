"""Sorts nodes that run in different places into as few rounds of work as possible."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from stillflow.graph.registry import Effect
from stillflow.runtime.ir.def_use import DefUse
from stillflow.runtime.ir.nodes import Barrier, Node, computing

P = TypeVar("P", bound=Hashable)


def without_barriers(nodes: Sequence[Node]) -> list[Node]:
    """The nodes that compute. Each now waits directly for what its barriers waited for."""
    for node in nodes:
        waits = (x for other in node.after for x in (other.after if isinstance(other, Barrier) else [other]))
        node.after = tuple(dict.fromkeys(waits))
    return computing(nodes)


def in_rounds(nodes: Sequence[Node], places: Mapping[Node, P]) -> list[dict[P, list[Node]]]:
    """Each round's nodes by place. In a round the place None goes first, and then the others side by side."""
    def_use = DefUse(nodes)
    numbers: dict[Node, int] = {}
    followers: dict[Node, list[Node]] = {}

    def gap(source: Node, node: Node) -> bool:
        return places[source] is not None and places[source] != places[node]

    for node in nodes:
        sources = set(def_use.sources(node))
        numbers[node] = max((numbers[source] + gap(source, node) for source in sources), default=0)
        followers[node] = []
        for source in sources:
            followers[source].append(node)

    # Arithmetic stays with its users, so that patterns such as a sparse update are planned whole.
    for node in reversed(nodes):
        if node.effects() == {Effect.PURE} and {places[user] for user in followers[node]} == {places[node]}:
            numbers[node] = min(numbers[user] for user in followers[node])

    # A place that nobody is waiting for can do one round's work together with its next.
    next_round: dict[P, int] = {}
    for number, groups in reversed(list(enumerate(_grouped(nodes, places, numbers)))):
        for place, group in groups.items():
            later = next_round.get(place)
            users = [(x, user) for x in group for user in followers[x] if places[user] != place]
            # Another program may be waiting for an op with outside effects.
            if place is None or later is None or any(Effect.EXTERNAL in x.effects() for x in group):
                next_round[place] = number
            elif all(numbers[user] >= later + gap(x, user) for x, user in users):
                numbers.update(dict.fromkeys(group, later))
            else:
                next_round[place] = number
    return [groups for groups in _grouped(nodes, places, numbers) if groups]


def _grouped(
    nodes: Sequence[Node], places: Mapping[Node, P], numbers: Mapping[Node, int]
) -> list[dict[P, list[Node]]]:
    rounds: list[dict[P, list[Node]]] = [{} for _ in range(max(numbers.values(), default=-1) + 1)]
    for node in nodes:
        rounds[numbers[node]].setdefault(places[node], []).append(node)
    return rounds
