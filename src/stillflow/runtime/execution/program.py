"""Nodes cut into segments, with each variable loaded and stored where it is used."""

import functools
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from stillflow.base import dtypes, shapes
from stillflow.graph.registry import Effect
from stillflow.runtime.backends.host.interpreter import LoopStep, loop_needs
from stillflow.runtime.backends.host.kernel_steps import Env
from stillflow.runtime.execution import towers
from stillflow.runtime.execution.boundary import Boundary, Obstacle
from stillflow.runtime.execution.initializers import is_initializer
from stillflow.runtime.execution.segment import HostSegment, Segment
from stillflow.runtime.execution.tiering import initializer_wait
from stillflow.runtime.ir.nodes import LoopNode, Node, Slots, outside_inputs
from stillflow.runtime.passes.cut.phases import Kind, cut
from stillflow.runtime.passes.cut.static_arguments import find_keys
from stillflow.runtime.state.session import Run, State, Stored
from stillflow.runtime.timing.timer import current_timer


@dataclass(frozen=True)
class Scope:
    """Where a program runs, and what tracing has so far learned about how to cut it."""

    name: str
    slots: Slots
    state: State
    in_loop: bool = False
    pads_loops: bool = False
    """Whether sequence lengths keep changing, so that each loop is better compiled apart from the rest."""
    hosted: frozenset[Node] = frozenset()
    keys: frozenset[int] = frozenset()

    def host_reason(self, node: Node) -> str:
        if node in self.hosted:
            return "it could not be traced"
        # Moving a whole TensorArray in and out of compiled code on each iteration would be quadratic.
        if self.in_loop and Effect.MUTATES_HANDLES in node.effects():
            return node.host_reason or "its loop runs on the host"
        if self.pads_loops and Effect.MUTATES_HANDLES in node.effects() and not isinstance(node, LoopNode):
            return node.host_reason or "the length of its sequences keeps changing"
        return node.host_reason

    def is_padded(self, node: Node) -> bool:
        return self.pads_loops and isinstance(node, LoopNode)


def _may_block(node: Node) -> bool:
    return Effect.EXTERNAL in node.effects()


class Program:
    """`stored` gives the versions that the session holds at the start; a loop's programs have none."""

    def __init__(
        self, nodes: Sequence[Node], needed: Collection[int], stored: Mapping[int, Stored], scope: Scope
    ) -> None:
        self._scope = scope
        self._keys = find_keys(nodes, scope.slots) | scope.keys
        self._is_initializer = not scope.in_loop and is_initializer(nodes, scope.slots)
        groups = list(self._groups(nodes))
        steps = []
        boundaries = self._boundaries([group for _, group in groups], set(needed), stored)
        last_use = {slot: b for b in boundaries for slot in b.outputs + b.arrays + b.keys + b.handles}
        made = {slot for boundary in boundaries for slot in boundary.outputs}.difference(needed)
        for index, ((kind, _), boundary) in enumerate(zip(groups, boundaries), 1):
            touched = made.intersection(boundary.outputs + boundary.arrays + boundary.keys + boundary.handles)
            finished = [slot for slot in touched if last_use[slot] is boundary]
            steps.append((self._segment(kind, boundary, f"{scope.name}.{index}"), finished))
        self._steps = towers.side_by_side(steps)

    def _groups(self, nodes: Sequence[Node]) -> Iterator[tuple[Kind, list[Node]]]:
        scope = self._scope
        if scope.state.settings.compile == "never":
            groups = [(Kind.HOST, list(nodes))] if nodes else []
        else:
            groups = cut(nodes, {node for node in nodes if scope.host_reason(node)}, self._keys, scope.slots)
        if (timer := current_timer()) and any(kind is not Kind.HOST for kind, _ in groups):
            for node in filter(scope.host_reason, nodes):
                timer.note_cut(node.op, scope.host_reason(node))
        for kind, group in groups:
            if kind is Kind.HOST and not any(s in scope.slots.variables for x in group for s in x.uses()):
                yield kind, group
                continue
            # Variables stay locked while a segment writes them, which a blocking op must not prolong.
            for _, part in itertools.groupby(group, lambda x: x if scope.is_padded(x) else _may_block(x)):
                if kind is Kind.HOST:
                    yield kind, list(part)
                else:
                    yield from (
                        (kind, x) for x in towers.by_device(list(part), scope.slots, scope.state.placement)
                    )

    def _boundaries(
        self, groups: list[list[Node]], needed: set[int], stored: Mapping[int, Stored]
    ) -> list[Boundary]:
        slots = self._scope.slots
        current = {variable: slot for slot, variable in stored.items()}
        drafts = []
        for nodes in groups:
            inputs = [slot for slot in outside_inputs(nodes) if not slots.is_constant(slot)]
            loads = {
                slot: slots.variables[slot]
                for slot in inputs
                if slot in slots.variables and current.get(slots.variables[slot]) == slot
            }
            made = [slot for node in nodes for slot in node.outputs]
            written = {slot: slots.variables[slot] for slot in made if slots.variables.get(slot) in current}
            current.update((variable, slot) for slot, variable in written.items())
            passed = [slot for slot in inputs if slot not in loads]
            drafts.append((nodes, passed, loads, written, made))
        boundaries = []
        for nodes, passed, loads, written, made in reversed(drafts):
            # An old version that a later segment reads is set aside by the last one to load it.
            outputs = [slot for slot in (*made, *loads) if slot in needed]
            needed.difference_update(outputs)
            needed.update(passed)
            handles = [slot for slot in passed if slots.dtypes[slot] is dtypes.resource]
            keys = [slot for slot in passed if self._is_key(slot)]
            arrays = [
                slot
                for slot in passed
                if slots.dtypes[slot] is not dtypes.resource and not self._is_key(slot)
            ]
            pads = self._scope.is_padded(nodes[0])
            device = towers.device_of(nodes, slots, self._scope.state.placement)
            boundaries.append(
                Boundary(nodes, slots, arrays, keys, handles, loads, loads | written, outputs, device, pads)
            )
        return boundaries[::-1]

    def _is_key(self, slot: int) -> bool:
        slots = self._scope.slots
        is_flag = slots.dtypes[slot] is dtypes.bool and shapes.rank_of(slots.shapes[slot]) in (0, None)
        return slot in self._keys or is_flag

    def _segment(self, kind: Kind, boundary: Boundary, name: str) -> HostSegment:
        scope = self._scope
        nodes = [node for node in boundary.nodes if type(node) is not Node]
        if kind is not Kind.HOST:
            commits = len(boundary.commits())
            scope.state.settings.log(f"{name}: compilable, {len(nodes)} nodes, writes {commits} variables")
            recut = functools.partial(self._recut, boundary, name)
            wait = initializer_wait(nodes) if self._is_initializer else 0
            return Segment(boundary, scope.state, name, recut, wait)
        reasons = {
            node.op.type: f"{node.op.name}: {why}" for node in nodes if (why := scope.host_reason(node))
        }
        listed = "".join(f"\n    {op_type} {reason}" for op_type, reason in reasons.items())
        scope.state.settings.log(f"{name}: host, {len(nodes)} nodes{listed}")
        loops: dict[Node, LoopStep] = {
            node: self._loop(node, f"{name}/{node.op.name}") for node in nodes if isinstance(node, LoopNode)
        }
        return HostSegment(boundary, scope.state, loops)

    def _loop(self, node: LoopNode, name: str) -> LoopStep:
        """A loop that runs on the host may still compile the parts of its body."""
        scope = Scope(name, self._scope.slots, self._scope.state, in_loop=True)
        head, body = (
            Program(nodes, needed, {}, replace(scope, name=f"{name}/{part}"))
            for part, nodes, needed in zip(("head", "body"), (node.head, node.body), loop_needs(node))
        )
        return LoopStep(node, head, body, scope.slots)

    def _recut(self, boundary: Boundary, name: str, obstacle: Obstacle | None) -> "Program":
        """The segment cut so as to get round an obstacle or, without one, to pad its loops."""
        scope = replace(self._scope, name=name, keys=frozenset(self._keys))
        if obstacle is None:
            scope = replace(scope, pads_loops=True)
        elif obstacle.key is None or obstacle.key in self._keys:
            scope = replace(scope, hosted=scope.hosted | {obstacle.node})
        else:
            scope = replace(scope, keys=scope.keys | {obstacle.key})
        return Program(boundary.nodes, boundary.outputs, boundary.loads, scope)

    def run(self, env: Env, run: Run) -> None:
        for segment, finished in self._steps:
            segment.run(env, run)
            for slot in finished:
                env[slot] = None
