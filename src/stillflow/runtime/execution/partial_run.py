"""One run that is fed and fetched a piece at a time. Each node runs once, on the host."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.base.errors import InvalidArgumentError
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.runtime.backends.host.interpreter import Interpreter
from stillflow.runtime.execution.plan import bind_function
from stillflow.runtime.ir.def_use import backward_slice
from stillflow.runtime.lowering.block import When
from stillflow.runtime.lowering.whole_run import WholeRun, check_taken
from stillflow.runtime.state.run import Run
from stillflow.runtime.state.session import State


class Piece(NamedTuple):
    run: Callable[[Sequence[np.ndarray], int], list[Any]]


class PartialRun:
    def __init__(
        self, state: State, fetches: Sequence[Tensor], targets: Sequence[Operation], feeds: Sequence[Tensor]
    ) -> None:
        self._state = state
        self._whole = whole = WholeRun(state, fetches, targets, feeds)
        self._results = {tensor: whole.result(tensor, at_end=False) for tensor in (*fetches, *feeds)}
        self._feeds = dict(zip(feeds, whole.feeds))
        self._declared: dict[str, set[Any]] = {"feed": set(feeds), "fetch": {*self._results, *targets}}
        self._used: dict[str, set[Tensor | Operation]] = {"feed": set(), "fetch": set()}
        self._waiting = list(whole.block.nodes)
        self._env = whole.slots.constants.copy()

    def piece(
        self, fetches: Sequence[Tensor], targets: Sequence[Operation], feeds: Sequence[Tensor]
    ) -> Piece:
        wanted: Sequence[Tensor | Operation] = [*fetches, *targets]
        for role, past, elements in (("feed", "fed", feeds), ("fetch", "fetched", wanted)):
            for element in elements:
                if element not in self._declared[role]:
                    message = f"The {role} {element.name} was not specified in partial_run_setup."
                    raise InvalidArgumentError.of(message)
                if element in self._used[role]:
                    raise InvalidArgumentError.of(f"The {role} {element.name} has already been {past}.")
        return Piece(functools.partial(self._run, fetches, targets, feeds))

    def _run(
        self,
        fetches: Sequence[Tensor],
        targets: Sequence[Operation],
        feeds: Sequence[Tensor],
        values: Sequence[np.ndarray],
        timeout_ms: int,
    ) -> list[Any]:
        whole, env = self._whole, self._env
        ends = [whole.lowering.value(tensor).when for tensor in fetches]
        ends += [whole.lowering.done.get(op, When()) for op in targets]
        slots = {self._results[tensor] for tensor in fetches}
        # A write under a guard only takes effect in the merge that follows it.
        slots.update(slot for when in ends for slot in whole.block.versions.made_by(when.writes))
        awaited = {node for when in ends for node in when.after}
        nodes = backward_slice(self._waiting, slots, awaited.__contains__)
        for tensor, slot in self._feeds.items():
            if slot in slots and env[slot] is None and tensor not in set(feeds):
                raise InvalidArgumentError.of(
                    "These fetches can't be computed from the feeds that have been fed so far: "
                    f"they need {tensor.name}.",
                    tensor.op,
                )
        self._used["feed"].update(feeds)
        self._used["fetch"].update(fetches, targets)
        done = set(nodes)
        self._waiting = [node for node in self._waiting if node not in done]
        for tensor, value in zip(feeds, values):
            env[self._feeds[tensor]] = value.copy()
        for stored, slot in whole.initial.items():
            if slot in slots and env[slot] is None:
                with stored.store.lock:
                    env[slot] = None if stored.value is None else np.array(stored.value)
        interpreter = Interpreter(
            nodes, range(len(env)), whole.slots, self._state, bind_function, whole.slots.variables
        )
        with np.errstate(all="ignore"):
            interpreter.run(env, Run(self._state, timeout_ms, None))
        results = [env[self._results[tensor]] for tensor in fetches]
        check_taken(fetches, results)
        return results
