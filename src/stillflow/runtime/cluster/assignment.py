"""Decides which task runs each node of a plan."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeAlias

from stillflow.base import dtypes
from stillflow.base.errors import InvalidArgumentError, UnimplementedError
from stillflow.graph.operation import Operation
from stillflow.graph.registry import Effect, Trait
from stillflow.runtime.backends.host.kernel_steps import captured_variables
from stillflow.runtime.cluster.tasks import Task
from stillflow.runtime.devices.placement import requested_device
from stillflow.runtime.ir.def_use import DefUse
from stillflow.runtime.ir.nodes import COPY, KernelNode, LoopNode, Node, every_node
from stillflow.runtime.ir.slots import Slots
from stillflow.runtime.state.variables import Stored

Place: TypeAlias = Task | None
"""None is the session's own process."""


def handle_slots(nodes: Sequence[Node], slots: Slots) -> set[int]:
    """The slots that hold objects, such as queues, which cannot leave their process."""
    found: set[int] = set()
    for node in nodes:
        makes_old_handles = isinstance(node, KernelNode) and (
            node.rule.effect is Effect.MUTATES_HANDLES or any(x.dtype.is_ref for x in node.op.outputs)
        )
        kinds = (dtypes.resource, dtypes.variant, *[dtypes.string] * makes_old_handles)
        found.update(s for s in node.outputs if slots.dtypes[s] in kinds and s not in slots.variables)
    return found


def _variables_needed_in_place(node: Node, slots: Slots) -> Iterator[Stored]:
    """Those that it writes, so that no update is lost, and those that its functions read later."""
    for inner in every_node([node]):
        versions = inner.outputs
        if isinstance(inner, KernelNode) and inner.rule.effect in (Effect.WRITES_VARIABLES, Effect.RANDOM):
            versions = [inner.inputs[position] for position in inner.variables]
        elif isinstance(inner, KernelNode) and inner.rule.effect is Effect.EXTERNAL:
            yield from captured_variables(inner, slots).values()
        yield from (slots.variables[slot] for slot in versions if slot in slots.variables)


def _inseparable(nodes: Sequence[Node], slots: Slots) -> list[list[Node]]:
    """The nodes in groups that share handles or written variables."""
    handles = handle_slots(nodes, slots)
    leaders: dict[Hashable, Hashable] = {}

    def leader(item: Hashable) -> Hashable:
        while (above := leaders.setdefault(item, item)) != item:
            leaders[item] = item = leaders[above]
        return item

    for node in nodes:
        shared = handles.intersection(node.inputs + node.outputs)
        for item in (*shared, *_variables_needed_in_place(node, slots)):
            leaders[leader(item)] = leader(node)
    groups: dict[Hashable, list[Node]] = {}
    for node in nodes:
        groups.setdefault(leader(node), []).append(node)
    return list(groups.values())


class Assignment:
    def __init__(
        self,
        nodes: Sequence[Node],
        slots: Slots,
        place_of: Callable[[Operation], Place],
        home_of: Callable[[Stored], Place],
    ) -> None:
        self._slots = slots
        self._place_of = place_of
        self.homes = {x: None if x.is_stream else home_of(x) for x in slots.variables.values()}
        self.places: dict[Node, Place] = {}
        for group in _inseparable(nodes, slots):
            self._put(group, self._place(group))
        self._move_initial_values(nodes)

    def _put(self, group: list[Node], place: Place) -> None:
        for node in group:
            self.places[node] = place
            self.homes.update(dict.fromkeys(_variables_needed_in_place(node, self._slots), place))

    def _move_initial_values(self, nodes: Sequence[Node]) -> None:
        """What is made from nothing only to be assigned is made beside its variable, rather than sent."""
        from_nothing: dict[int, Node] = {}
        users = DefUse(nodes).users
        for node in nodes:
            is_random = node.effects() == {Effect.RANDOM}
            given = node.uses()[: -1 if is_random else None]  # the last is its stream
            if (
                (is_random or node.effects() == {Effect.PURE})
                and not (node.guard or isinstance(node, LoopNode) or requested_device(node.op))
                and all(slot in from_nothing or self._slots.is_constant(slot) for slot in given)
            ):
                from_nothing.update(dict.fromkeys(node.outputs, node))
        assigning = {node for node in nodes if node.has(Trait.ASSIGNS)}
        for node in reversed(dict.fromkeys(from_nothing.values())):
            its_users = [user for slot in node.outputs for user in users[slot]]
            if assigning.issuperset(its_users) and len({self.places[user] for user in its_users}) == 1:
                self._put([node], self.places[its_users[0]])
                assigning.add(node)

    def _ties(self, node: Node) -> Iterator[tuple[Place, Operation]]:
        """The places that a node cannot leave, each with the op whose state is there."""
        for variable in _variables_needed_in_place(node, self._slots):
            if not variable.is_stream:
                yield self.homes[variable], variable.op
        for inner in every_node([node]):
            if inner.has(Trait.CALLS_PYTHON):
                yield None, inner.op
            elif "shared_name" in inner.op.attrs and Effect.EXTERNAL in inner.effects():
                yield self._place_of(inner.op), inner.op

    def _place(self, group: list[Node]) -> Place:
        ties = dict(tie for node in group for tie in self._ties(node))
        if len(ties) > 1:
            where = " and ".join(f"{op.name} in {place or 'this process'}" for place, op in ties.items())
            if loops := [node for node in group if isinstance(node, LoopNode)]:
                raise UnimplementedError.of(
                    f"A while loop that changes state in several tasks is not supported: it needs {where}.",
                    loops[0].op,
                )
            raise InvalidArgumentError.of(
                f"Cannot colocate nodes: one op needs both {where}. Place them on the same task.",
                group[-1].op,
            )
        if ties:
            return next(iter(ties))
        first = group[0]
        if isinstance(first, KernelNode) and first.inputs and first.inputs[0] in self._slots.variables:
            variable = self._slots.variables[first.inputs[0]]
            # These give little of a variable, so they go to it wherever they were placed.
            is_partial = (
                first.has(Trait.GATHERS)
                or first.has(Trait.READS_SHAPE)
                or first.rule.effect is Effect.READS_VARIABLES
            )
            if not variable.is_stream and (is_partial or first.rule is COPY):
                return self.homes[variable]
        return self._place_of(first.op)
