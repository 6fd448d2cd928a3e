"""Cuts nodes into as few groups as possible, each wholly for the host or wholly compilable."""

import bisect
import enum
import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence

from stillflow.base import shapes
from stillflow.graph.registry import Effect, Trait
from stillflow.runtime.ir.def_use import DefUse
from stillflow.runtime.ir.nodes import KernelNode, Node, computing
from stillflow.runtime.ir.slots import Slots


class Kind(enum.IntEnum):
    HOST = 0
    STEADY = 1
    RAGGED = 2
    """Compilable, but with shapes that depend on data. Kept apart so as not to unsettle the rest."""


def _kinds(nodes: Sequence[Node], slots: Slots) -> dict[Node, Kind]:
    kinds: dict[Node, Kind] = {}
    ragged: set[int] = set()
    for node in computing(nodes):
        is_ragged = not ragged.isdisjoint(node.inputs)
        kinds[node] = Kind.HOST if node.host_reason else Kind.RAGGED if is_ragged else Kind.STEADY
        if isinstance(node, KernelNode):
            is_ragged |= node.rule.host and node.rule.effect is Effect.PURE and bool(node.inputs)
            shaping = [node.inputs[at] for at in node.static if not slots.is_constant(node.inputs[at])]
            is_ragged &= not shaping or not ragged.isdisjoint(shaping)
        if is_ragged:
            measures = node.has(Trait.READS_SHAPE) or _is_index_arithmetic(node, slots)
            ragged.update(
                slot
                for slot in node.outputs
                if slot not in slots.variables and (measures or not shapes.is_known(slots.shapes[slot]))
            )
    return kinds


def _is_index_arithmetic(node: Node, slots: Slots) -> bool:
    return all(slots.dtypes[slot].is_integer for slot in node.inputs + node.outputs)


def in_phases(nodes: Sequence[Node], static: Collection[int], slots: Slots) -> list[tuple[Kind, list[Node]]]:
    """Groups in running order. A static argument is made in an earlier group than its compilable users."""
    kinds, def_use = _kinds(nodes, slots), DefUse(nodes)
    sources: dict[Node, list[tuple[Node, bool]]] = {}
    for node in nodes:
        is_compilable = kinds.get(node, Kind.HOST) is not Kind.HOST
        earlier = {def_use.producers.get(slot) for slot in node.uses() if is_compilable and slot in static}
        sources[node] = [(source, source in earlier) for source in def_use.sources(node)]

    # Phases take the kinds in turn. Placing every node as early as it can go finds the fewest phases.
    phase: dict[Node, int] = {}
    used: dict[Kind, set[int]] = defaultdict(set)
    for node in nodes:
        phase[node] = max((phase[source] + gap for source, gap in sources[node]), default=0)
        if node in kinds:
            phase[node] += (kinds[node] - phase[node]) % len(Kind)
            used[kinds[node]].add(phase[node])

    # Placing them as late as those phases allow then keeps a training step together in the last.
    choices = {kind: sorted(phases) for kind, phases in used.items()}
    last = max(phase.values(), default=0)
    closing = last + -last % len(Kind)
    limit = dict.fromkeys(nodes, closing)
    for node in reversed(nodes):
        is_report = kinds.get(node) is Kind.HOST and phase[node] > 0 and node.effects() <= {Effect.PURE}
        phase[node] = min(limit[node], last)
        # A summary of the loss comes after the step, rather than hold its first half back.
        if is_report and limit[node] == closing:
            phase[node] = closing
        elif node in kinds:
            phases = choices[kinds[node]]
            phase[node] = phases[bisect.bisect_right(phases, limit[node]) - 1]
        for source, gap in sources[node]:
            limit[source] = min(limit[source], phase[node] - gap)

    ordered = sorted(nodes, key=phase.__getitem__)
    groups = [list(group) for _, group in itertools.groupby(ordered, phase.__getitem__)]
    return [(Kind(phase[group[0]] % len(Kind)), group) for group in groups if any(x in kinds for x in group)]
