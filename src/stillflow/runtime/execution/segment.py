"""A run of nodes that is one XLA call once it has earned its compile, and is interpreted until then."""

import contextlib
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.interrupts import InterruptsHeld
from stillflow.graph.registry import Effect
from stillflow.runtime.backends.compiled import handles
from stillflow.runtime.backends.compiled.compiling import compile_segment
from stillflow.runtime.backends.host.interpreter import Interpreter, LoopStep, LoopTooLong, Runnable
from stillflow.runtime.backends.host.kernel_steps import Env
from stillflow.runtime.devices import forking
from stillflow.runtime.execution import cost
from stillflow.runtime.execution.boundary import Boundary, Obstacle
from stillflow.runtime.execution.tiering import HostHistory, patience, pays_back_soon
from stillflow.runtime.ir.nodes import LoopNode, Node
from stillflow.runtime.state.session import Run, State
from stillflow.runtime.timing.timer import Work, current_timer, timed

_MOST_SIGNATURES = 4096
_MOST_COMPILED = 128
_MOST_FALSE_ALARMS = 2
_MOST_STEADY_SHAPES = 3
# About the seconds that a run spends on moving sequences in and out of padded loops.
_PADDING_LOSS = 2e-3


class _Locks:
    def __init__(self, locks: list[Any]) -> None:
        self._locks = locks

    def __enter__(self) -> None:
        for lock in self._locks:
            lock.acquire()

    def __exit__(self, *exception: object) -> None:
        for lock in self._locks:
            lock.release()


class HostSegment:
    def __init__(
        self, boundary: Boundary, state: State, loops: Mapping[Node, LoopStep] | None = None
    ) -> None:
        self.boundary = boundary
        self._state = state
        self._loads = list(boundary.loads.items())
        self._interpreter = Interpreter(
            boundary.nodes, set(boundary.outputs), boundary.slots, state, boundary.stores, loops
        )
        # One order for all threads rules out deadlock.
        locks = sorted({stored.lock for stored in boundary.stores.values()}, key=id)
        self._lock: Any = locks[0] if len(locks) == 1 else _Locks(locks)
        may_block = any(Effect.EXTERNAL in node.effects() for node in boundary.nodes)
        self._is_atomic = bool(boundary.commits()) and not may_block
        self._has_loops = any(isinstance(node, LoopNode) for node in boundary.nodes)
        # Ctrl-C must not leave half the variables updated, but must end a loop that never does.
        self._holding: Any = (
            InterruptsHeld if self._is_atomic and not self._has_loops else contextlib.nullcontext
        )

    def _load(self, env: Env) -> None:
        for slot, stored in self._loads:
            value = stored.value
            env[slot] = value if value is None or type(value) is np.ndarray else np.asarray(value)

    def run(self, env: Env, run: Run) -> None:
        if self.boundary.stores:
            with self._holding(), self._lock:
                self._load(env)
                if self._is_atomic:
                    self._interpreter.run(env, run)
                    return
        self._interpreter.run(env, run)


class _Variant:
    """A segment's life under one signature."""

    __slots__ = ("executable", "false_alarms", "gain", "history", "lost", "runs")

    def __init__(self, gain: float) -> None:
        self.gain = gain
        self.lost = 0.0
        self.runs = 0
        self.false_alarms = 0
        self.history = HostHistory()
        self.executable: Any = None


class Segment(HostSegment):
    def __init__(
        self,
        boundary: Boundary,
        state: State,
        name: str,
        recut: Callable[[Obstacle | None], Runnable],
        wait: int,
    ) -> None:
        """No estimate gets it compiled in the first `wait` runs of a signature."""
        super().__init__(boundary, state)
        self._wait = wait
        self._name = name
        self._recut = recut
        self._replacement: Runnable | None = None
        self._padded: Runnable | None = None
        self._variants: dict[Hashable, _Variant] = {}
        self._compiled: list[_Variant] = []
        self._has_failed = False
        self._compile_lock = threading.Lock()
        self._compile_cost = cost.compile_cost(boundary.nodes)
        self._has_sequences = not boundary.pads and any(
            isinstance(node, LoopNode) and Effect.MUTATES_HANDLES in node.effects() for node in boundary.nodes
        )
        self._forced = state.settings.compile == "always"
        self._layout = -1
        self._variable_shapes = 0
        self._shape_ids: dict[Hashable, int] = {}

    def _signature(self, env: Env) -> Hashable:
        boundary = self.boundary
        if (layout := self._state.layout) != self._layout:
            found = tuple(stored.shape for _, stored in self._loads)
            self._variable_shapes, self._layout = (
                self._shape_ids.setdefault(found, len(self._shape_ids)),
                layout,
            )
        signature: list[Any] = [None if (x := env[slot]) is None else x.shape for slot in boundary.arrays]
        for slot in boundary.keys:
            signature.append(None if (x := env[slot]) is None else (x.shape, x.tobytes()))
        if boundary.handles:
            signature.append(handles.pack([env[slot] for slot in boundary.handles], padded=boundary.pads)[1])
        return (self._variable_shapes, *signature)

    def _input_shapes(self, env: Env) -> dict[int, Any]:
        inputs = self.boundary.arrays + self.boundary.keys
        return {s: env[s].shape for s in inputs if env[s] is not None} | {s: x.shape for s, x in self._loads}

    def _new_variant(self, signature: Hashable, env: Env) -> _Variant:
        if len(self._variants) >= _MOST_SIGNATURES:
            self._variants = {key: x for key, x in list(self._variants.items()) if x.executable is not None}
        boundary = self.boundary
        variant = _Variant(cost.gain_per_run(boundary.nodes, self._input_shapes(env), boundary.slots))
        return self._variants.setdefault(signature, variant)

    def run(self, env: Env, run: Run) -> None:
        signature = self._signature(env)
        variant = self._variants.get(signature) or self._new_variant(signature, env)
        if forking.xla_is_lost or (self._has_failed and variant.executable is None):
            super().run(env, run)
        elif variant.executable is not None and run.reads is None and run.deadline is None:
            self._run_compiled(variant, env, run)
        elif variant.gain <= 0 and not self._has_loops and not self._forced:
            super().run(env, run)
        elif self._has_loops and run.deadline is not None:
            super().run(env, run)  # nothing can stop a compiled loop when its time is up
        else:
            self._run_on_either_tier(variant, env, run)

    def _run_on_either_tier(self, variant: _Variant, env: Env, run: Run) -> None:
        inputs = [env[slot] for slot in self.boundary.arrays]
        if run.reads is not None and variant.history.has(inputs, run.reads):
            super().run(env, run)
            return
        if variant.executable is None and self._replacement is None:
            is_last_chance = run.reads is not None and not variant.runs
            allowance = self._compile_cost * patience(len(self._compiled), is_last_chance) - variant.lost
            # A run that takes nothing in, such as a random fill, may well be the only one of its kind.
            expected = (
                variant.gain if inputs or variant.runs or run.reads is not None or self._reads_values() else 0
            )
            if self._forced:
                self._compile(variant, env, "STILLFLOW_COMPILE=always")
            elif self._is_ragged() and allowance > 0:
                self._run_padded(variant, env, run)
                return
            elif variant.runs >= self._wait and (
                expected > allowance
                or pays_back_soon(variant.runs, variant.lost, self._compile_cost, len(self._compiled))
            ):
                self._compile(variant, env, f"run {variant.runs + 1} with these shapes, and worth it")
            elif self._try_on_host(variant, env, run):
                if run.reads is not None:
                    variant.history.add(inputs, run.reads)
                return
            else:
                self._compile(variant, env, "a loop is running for long")
        self._run_compiled(variant, env, run)

    def _is_ragged(self) -> bool:
        return self._has_sequences and len(self._variants) > _MOST_STEADY_SHAPES

    def _run_padded(self, variant: _Variant, env: Env, run: Run) -> None:
        if self._padded is None:
            self._state.settings.log(f"cutting {self._name} at its loops: its shapes keep changing")
            self._padded = self._recut(None)
        self._padded.run(env, run)
        variant.runs += 1
        if run.reads is None:  # a read-only run must keep to one way of computing its answer
            variant.lost += _PADDING_LOSS

    def _reads_values(self) -> bool:
        return any(stored.shape is not None and not stored.is_stream for _, stored in self._loads)

    def _try_on_host(self, variant: _Variant, env: Env, run: Run) -> bool:
        """False if it was given up, with nothing changed, because a loop went on for too long."""
        steps, budget = run.loop_steps, run.loop_budget
        if not self.boundary.handles and not self._writes_before_a_loop():
            run.loop_budget = steps + self._compile_cost / cost.HOST_NODE
        try:
            super().run(env, run)
        except LoopTooLong:
            return False
        finally:
            run.loop_budget = budget
        variant.runs += 1
        variant.lost += cost.gain_seen(variant.gain, self.boundary.nodes, run.loop_steps - steps)
        return True

    def _writes_before_a_loop(self) -> bool:
        if not self._has_loops:
            return False
        nodes = self.boundary.nodes
        last = max(at for at, node in enumerate(nodes) if isinstance(node, LoopNode))
        return any(slot in self.boundary.stores for node in nodes[:last] for slot in node.outputs)

    def _compile(self, variant: _Variant, env: Env, reason: str) -> None:
        log = self._state.settings.log
        with InterruptsHeld(), self._compile_lock, timed(Work.COMPILING, self._name):
            if variant.executable is not None or self._replacement is not None or self._has_failed:
                return
            inputs = self.boundary.arrays + self.boundary.keys
            shown = ", ".join(shapes.show(env[slot].shape) for slot in inputs if env[slot] is not None)
            log(f"compiling {self._name} for inputs ({shown}): {reason}")
            try:
                variant.executable = compile_segment(self.boundary, env, self._state, self._lock)
            except Obstacle as obstacle:
                op = obstacle.node.op
                log(f"cutting {self._name} at {op.name} ({op.type}): {obstacle}")
                self._replacement = self._recut(obstacle)
                return
            if variant.executable is None:
                log(f"{self._name} stays on the host: it could not be compiled")
                self._has_failed = True
                return
            self._compiled.append(variant)
            if len(self._compiled) > _MOST_COMPILED:
                oldest = self._compiled.pop(0)
                oldest.executable, oldest.lost = None, 0

    def _run_compiled(self, variant: _Variant, env: Env, run: Run) -> None:
        executable = variant.executable
        if executable is None and self._replacement is not None:
            self._replacement.run(env, run)
        elif executable is None or not (
            self._timed(executable, env) if current_timer() else executable.run(env)
        ):
            super().run(env, run)  # a failed step changed nothing; the host finds out what went wrong
            if executable is not None and self._has_loops:
                self._note_false_alarm(variant)

    def _note_false_alarm(self, variant: _Variant) -> None:
        """The host managed what compiled code gave up on, so a loop outran the room guessed for it."""
        variant.false_alarms += 1
        if variant.false_alarms == _MOST_FALSE_ALARMS:
            loop = next(node for node in self.boundary.nodes if isinstance(node, LoopNode))
            self._state.settings.log(f"cutting {self._name} at {loop.op.name}: it outruns its buffers")
            self._replacement = self._replacement or self._recut(Obstacle(loop, "it outruns its buffers"))
            variant.executable = None

    def _timed(self, executable: Any, env: Env) -> bool:
        with timed(Work.COMPILED, self._name):
            return executable.run(env)
