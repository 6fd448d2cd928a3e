"""Splits a plan into the part that runs here and stages for other tasks.

A training step has two stages on each parameter server: the pull, which reads variables and gathers
rows, and the push, which applies the gradients to whatever the variables hold by then.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stillflow.base.errors import UnimplementedError
from stillflow.graph.graph import Graph
from stillflow.graph.registry import Effect, Rule
from stillflow.runtime.cluster.assignment import Assignment, handle_slots
from stillflow.runtime.cluster.tasks import Task
from stillflow.runtime.ir.def_use import DefUse
from stillflow.runtime.ir.nodes import COPY, KernelNode, Node, kernel_node, outside_inputs
from stillflow.runtime.ir.rounds import in_rounds
from stillflow.runtime.ir.slots import Slots
from stillflow.runtime.state.variables import Stored

PULL = Rule(lambda k, value: None, shape=None)
"""Does nothing, but has a stage load a variable that is wanted elsewhere."""


@dataclass(eq=False)
class Stage:
    task: Task
    nodes: list[Node]
    slots: Slots
    stored: dict[int, Stored]
    """The versions that it takes from its task's variables."""
    received: list[int]
    returned: list[int] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)
    """What it leaves on its task for later stages of the same run."""
    is_last: bool = True


def _node(op: Any, rule: Rule, inputs: list[int], outputs: list[int]) -> KernelNode:
    """One that passes its inputs on as they are, even those that have no value."""
    variables, reason = list(range(len(inputs))), "it exchanges values with other tasks"
    kind = "Pull" if rule is PULL else "CallTasks"
    return kernel_node(kind, rule, op, inputs, outputs, variables=variables, host_reason=reason)


def _with_pulls(nodes: Sequence[Node], initial: Mapping[int, Stored], assigned: Assignment) -> list[Node]:
    pulls: dict[int, Node] = {}
    ordered = []
    for node in nodes:
        for slot in node.uses():
            if slot in initial and (home := assigned.homes[initial[slot]]) not in (
                None,
                assigned.places[node],
            ):
                if slot not in pulls:
                    ordered.append(pulls.setdefault(slot, _node(initial[slot].op, PULL, [slot], [])))
                    assigned.places[pulls[slot]] = home
                node.after += (pulls[slot],)
        ordered.append(node)
    return ordered


def _read_fetches_last(nodes: Sequence[Node], results: Collection[int], assigned: Assignment) -> None:
    """A fetched variable shows what others wrote while the run waited, as the chief does to the step."""
    waits = [node for node in nodes if Effect.EXTERNAL in node.effects()]
    for node in nodes:
        is_copy = isinstance(node, KernelNode) and node.rule is COPY
        if is_copy and node.outputs[0] in results and not node.op.control_inputs:
            node.after += tuple(x for x in waits if assigned.places[x] == assigned.places[node])


def _stages(
    task: Task, groups: list[list[Node]], slots: Slots, initial: Mapping[int, Stored], wanted: Collection[int]
) -> list[Stage]:
    """One task's stages. `initial` has its own variables, and `wanted` is what others need of it."""
    current = {variable: slot for slot, variable in initial.items()}
    present = set(initial)
    stages, left_for = [], []
    for nodes in groups:
        used = [slot for slot in outside_inputs(nodes) if not slots.is_constant(slot)]
        stored = {s: slots.variables[s] for s in used if s in slots.variables}
        stored = {slot: variable for slot, variable in stored.items() if current.get(variable) == slot}
        made = [slot for node in nodes for slot in node.outputs]
        pulled = [x.inputs[0] for x in nodes if isinstance(x, KernelNode) and x.rule is PULL]
        returned = pulled + [slot for slot in made if slot in wanted]
        stages.append(Stage(task, nodes, slots, stored, [s for s in used if s not in present], returned))
        left_for.append({slot for slot in used if slot in present and slot not in stored})
        present.update(made)
        current.update((slots.variables[slot], slot) for slot in made if slot in slots.variables)
    later: set[int] = set()
    for stage, left in zip(reversed(stages), reversed(left_for)):
        stage.kept = sorted(later.intersection([*stage.stored, *(s for x in stage.nodes for s in x.outputs)]))
        stage.is_last = stage is stages[-1]
        later = later.difference(stage.kept) | left
    return stages


def split(
    nodes: Sequence[Node],
    results: Sequence[int],
    initial: Mapping[int, Stored],
    slots: Slots,
    assigned: Assignment,
    exchange: Callable[[list[Stage]], Callable[..., Any]],
) -> list[Node]:
    """The nodes that run here, with one for each round of calls. `exchange` makes that one's kernel."""
    _read_fetches_last(nodes, set(results), assigned)
    nodes, places = _with_pulls(nodes, initial, assigned), assigned.places
    makers = DefUse(nodes).producers
    for slot in handle_slots(nodes, slots).intersection(results):
        if task := places[makers[slot]]:
            raise UnimplementedError.of(f"A handle cannot be fetched from {task}.", makers[slot].op)
    wanted = {s for node in nodes for s in node.uses() if s in makers and places[makers[s]] != places[node]}
    rounds = in_rounds(nodes, places)
    pending = {}
    for task in filter(None, set(places.values())):
        own = {slot: variable for slot, variable in initial.items() if assigned.homes[variable] == task}
        groups = [groups[task] for groups in rounds if task in groups]
        pending[task] = _stages(task, groups, slots, own, wanted.union(results))

    local: list[Node] = []
    calls: dict[Node, Node] = {}
    previous: list[Node] = []
    for by_place in rounds:
        here = by_place.pop(None, [])
        local += here
        if stages := [pending[task].pop(0) for task in by_place if task]:
            # Waiting for input comes before the pull, which keeps the variables fresh.
            waits = [*previous, *(node for node in here if Effect.EXTERNAL in node.effects())]
            local.append(call := _call(stages, exchange(stages), waits))
            calls.update((node, call) for stage in stages for node in stage.nodes)
            previous = [call]
    for node in local:
        node.after = tuple(dict.fromkeys(calls.get(x, x) for x in node.after if calls.get(x) is not node))
    return local


def _call(stages: list[Stage], kernel: Callable[..., Any], waits: list[Node]) -> Node:
    graph = Graph()
    op = graph.add_node("call_to_other_tasks", graph.signature("NoOp"), [], {})
    inputs = [slot for stage in stages for slot in stage.received]
    outputs = [slot for stage in stages for slot in stage.returned]
    call = _node(op, Rule(kernel, None, host=True, effect=Effect.EXTERNAL), inputs, outputs)
    call.after = (*waits, *(other for stage in stages for node in stage.nodes for other in node.after))
    return call
