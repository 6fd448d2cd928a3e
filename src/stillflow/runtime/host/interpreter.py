"""Runs nodes one by one on NumPy. It can run any plan, and it is the source of every run-time error."""

import functools
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from stillflow.base import dtypes
from stillflow.base.arguments import as_results
from stillflow.base.errors import InvalidArgumentError, OpError, ResourceExhaustedError
from stillflow.graph.host_kernel import HostKernel
from stillflow.graph.kernel import Callee
from stillflow.graph.registry import Effect
from stillflow.graph.shape_query import ShapeQuery, describe_inputs
from stillflow.runtime.nodes import Guard, KernelNode, LoopNode, MergeNode, Node, Slots
from stillflow.runtime.state import Run, State, Stored
from stillflow.runtime.timing.timer import Work, current_timer, timed
from stillflow.runtime.variable_access import uninitialized

T = TypeVar("T")
Env = list[Any]


class Runnable(Protocol):
    def run(self, env: Env, run: Run) -> None: ...


class LoopTooLong(Exception):
    """A loop has by now cost more than compiling it would."""


class _SessionKernel(HostKernel):
    def __init__(self, node: KernelNode, state: State) -> None:
        super().__init__(node.op)
        self.attrs = node.attrs
        self._state = state

    def resource(self, key: Hashable, create: Callable[[], T]) -> T:
        return self._state.resource(key, create)


class _ExternalKernel(_SessionKernel):
    def __init__(self, node: KernelNode, run: Run) -> None:
        self.op, self.attrs, self._state, self.run = node.op, node.attrs, run.state, run

    def function(
        self, reference: Any, captured: Sequence[Any], plans: dict[Hashable, Any] | None = None
    ) -> Callee:
        from stillflow.runtime.calling import BoundFunction, plan_call  # plans are built on this module

        variables = tuple(value if isinstance(value, Stored) else None for value in captured)
        make = functools.partial(plan_call, self._state, self.op, reference, variables)
        key = (self.op, reference.name, variables)
        plan = self.resource(key, make) if plans is None else plans.get(key) or plans.setdefault(key, make())
        return BoundFunction(plan, captured)  # type: ignore[return-value]


def captured_variables(node: KernelNode, slots: Slots) -> dict[int, Stored]:
    """The inputs, by position, that an op only passes on to its functions and that are variables."""
    if {"func", "list(func)"}.isdisjoint(node.op.signature.attr_types.values()):
        return {}
    found = {}
    for position, name in enumerate(node.op.signature.input_names(node.attrs)):
        if (stored := slots.variables.get(node.inputs[position])) is not None:
            is_ref = stored.op.type != "VarHandleOp" and name.endswith(("other_arguments", "other_args"))
            if is_ref or node.op.inputs[position].dtype is dtypes.resource:
                found[position] = stored
    return found


def input_shapes(node: KernelNode, values: Sequence[Any], slots: Slots) -> list[Any]:
    """The shapes of a node's inputs. Raises if it reads an uninitialized variable."""
    for position, value in enumerate(values):
        if value is None and position not in node.variables:
            stored = slots.variables.get(node.inputs[position])
            raise uninitialized(node.op.inputs[position].op if stored is None else stored.op) from None
    return [None if value is None else getattr(value, "shape", ()) for value in values]


def apply_shape_rule(node: KernelNode, shapes: Sequence[Any], values: Sequence[Any]) -> Any:
    count = len(node.op.inputs)
    return node.rule.shape and node.rule.shape(ShapeQuery(node.op, shapes[:count], values[:count]))


class KernelStep:
    def __init__(self, node: KernelNode, slots: Slots, state: State) -> None:
        self.node = node
        self.k = _SessionKernel(node, state)
        self._is_external = node.rule.effect is Effect.EXTERNAL
        self._captured = captured_variables(node, slots) if self._is_external else {}
        self.types = [
            slots.dtypes[s].numpy if slots.dtypes[s].is_numpy_compatible else None for s in node.outputs
        ]
        self._slots = slots
        self._shaping = [at for at in node.static if not slots.is_constant(node.inputs[at])]
        self._checked: list[Any] | None = None

    def run(self, env: Env, run: Run) -> None:
        node = self.node
        values = [env[slot] for slot in node.inputs]
        k = self.k
        if self._is_external:
            k = _ExternalKernel(node, run)
            for position, stored in self._captured.items():
                values[position] = stored
        try:
            shapes = [value.shape for value in values]
        except AttributeError:
            shapes = input_shapes(node, values, self._slots)
        try:
            checked = shapes + [values[at].tolist() for at in self._shaping] if self._shaping else shapes
            if checked != self._checked:
                apply_shape_rule(node, shapes, values)
                self._checked = checked
            results = as_results(node.kernel(k, *values))
        except OpError as error:
            if error.op is None or error.op is node.op:
                error.op, error.inputs = node.op, values
            raise
        except (ValueError, IndexError) as error:
            described = describe_inputs(shapes[: len(node.op.inputs)])
            invalid = InvalidArgumentError.of(f"{error} {described}.", node.op)
            invalid.inputs = values
            raise invalid from None
        except MemoryError as error:
            raise ResourceExhaustedError.of(f"OOM when allocating tensor: {error}", node.op) from None
        for slot, dtype, result in zip(node.outputs, self.types, results, strict=True):
            env[slot] = result if dtype is None or result is None else np.asarray(result, dtype)


class _TimedStep:
    def __init__(self, step: KernelStep) -> None:
        self._step = step

    def run(self, env: Env, run: Run) -> None:
        node = self._step.node
        with timed(Work.HOST_OP, node.op) as made:
            self._step.run(env, run)
            made += [env[slot] for slot in node.outputs]


def holds(guard: Guard, env: Env, node: Node, slots: Slots) -> bool:
    for slot, wanted in guard:
        predicate = env[slot]
        if predicate is None:
            raise uninitialized(slots.variables[slot].op if slot in slots.variables else node.op)
        if predicate.shape:
            raise InvalidArgumentError.of(
                f"A branch's or loop's predicate must be a scalar, but has shape {list(predicate.shape)}.",
                node.op,
            )
        if bool(predicate) is not wanted:
            return False
    return True


class _MergeStep:
    def __init__(self, node: MergeNode, slots: Slots) -> None:
        self._node = node
        self._slots = slots

    def run(self, env: Env, run: Run) -> None:
        node, slots = self._node, self._slots
        options = zip(node.inputs, node.conditions)
        chosen = next((slot for slot, when in options if holds(when, env, node, slots)), node.inputs[-1])
        if env[chosen] is None and chosen in slots.variables and node.outputs[0] not in slots.variables:
            raise uninitialized(slots.variables[chosen].op)
        env[node.outputs[0]] = env[chosen]


def loop_needs(node: LoopNode) -> tuple[set[int], set[int]]:
    """The slots that must outlive a loop's head, and its body."""
    after_body = {entry.following for entry in node.carried}
    return {node.predicate, *node.results, *after_body, *(s for x in node.body for s in x.uses())}, after_body


class LoopStep:
    def __init__(self, node: LoopNode, head: Runnable, body: Runnable, slots: Slots) -> None:
        self._node = node
        self._head = head
        self._body = body
        self._slots = slots

    def run(self, env: Env, run: Run) -> None:
        node = self._node
        goes_on, size = ((node.predicate, True),), len(node.head) + len(node.body)
        values = [env[entry.initial] for entry in node.carried]
        while True:
            for entry, value in zip(node.carried, values):
                env[entry.current] = value
            self._head.run(env, run)
            if not holds(goes_on, env, node, self._slots):
                break
            self._body.run(env, run)
            values = [env[entry.following] for entry in node.carried]
            run.check_alive()
            run.loop_steps += size
            if run.loop_steps > run.loop_budget:
                raise LoopTooLong
        for output, result in zip(node.outputs, node.results):
            env[output] = env[result]


class Interpreter:
    """Runs `nodes`, storing each version in `stores` as it is made and dropping values once used."""

    def __init__(
        self,
        nodes: Sequence[Node],
        needed: Collection[int],
        slots: Slots,
        state: State,
        stores: Mapping[int, Stored] | None = None,
        loops: Mapping[Node, LoopStep] | None = None,
    ) -> None:
        self._slots = slots
        self._state = state
        stores = stores or {}
        nodes = [node for node in nodes if type(node) is not Node]
        last_user = {slot: node for node in nodes for slot in node.outputs + node.uses()}
        owned = {*stores, *(slot for node in nodes for slot in node.outputs)}
        self.steps = [
            (
                node,
                (loops or {}).get(node) or self._step(node),
                [(slot, stores[slot]) for slot in node.outputs if slot in stores],
                [
                    s
                    for s in {*node.outputs, *node.uses()}
                    if last_user[s] is node and s in owned and s not in needed
                ],
            )
            for node in nodes
        ]

    def _step(self, node: Node) -> Runnable:
        if isinstance(node, KernelNode):
            return KernelStep(node, self._slots, self._state)
        if isinstance(node, MergeNode):
            return _MergeStep(node, self._slots)
        assert isinstance(node, LoopNode)
        head, body = (
            Interpreter(part, needed, self._slots, self._state)
            for part, needed in zip((node.head, node.body), loop_needs(node))
        )
        return LoopStep(node, head, body, self._slots)

    @functools.cached_property
    def _timed_steps(self) -> list[Any]:
        return [
            (node, _TimedStep(x) if isinstance(x, KernelStep) else x, *rest) for node, x, *rest in self.steps
        ]

    def run(self, env: Env, run: Run) -> None:
        for node, step, commits, finished in self.steps if current_timer() is None else self._timed_steps:
            if not node.guard or holds(node.guard, env, node, self._slots):
                step.run(env, run)
                for slot, stored in commits:
                    with stored.lock:
                        self._state.commit(stored, env[slot])
            else:
                for slot in node.outputs:
                    env[slot] = None
            for slot in finished:
                env[slot] = None
