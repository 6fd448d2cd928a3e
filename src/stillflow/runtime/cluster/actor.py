"""The actor that each task serves. It holds the task's state, and runs the stages that sessions send."""

import threading
import traceback
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from distributed.comm import Comm

from stillflow.base import errors, protos
from stillflow.base.facts import Fact
from stillflow.base.provenance import Sources
from stillflow.graph.operation import Operation
from stillflow.runtime.cluster import network
from stillflow.runtime.cluster.sharing import Store, TaskState
from stillflow.runtime.cluster.shipping import Unpacker
from stillflow.runtime.cluster.stages import Stage
from stillflow.runtime.cluster.tasks import Membership
from stillflow.runtime.devices.placement import Placement
from stillflow.runtime.execution.plan import bind_function
from stillflow.runtime.execution.program import Program
from stillflow.runtime.ir.code import Code
from stillflow.runtime.passes import pipeline
from stillflow.runtime.passes.context import Context
from stillflow.runtime.passes.overlap_buffers import withdraw_unfinished_puts
from stillflow.runtime.state.run import Run

_POLL_SECONDS = 0.1


class Call(NamedTuple):
    session: str
    stage: int
    packed: bytes | None
    """The stage itself, until the task is known to have it."""
    run: tuple[int, int]
    """The same for all the stages of a run, and for no other that is under way."""
    is_read_only: bool
    values: Sequence[Any]
    sources: Sources


class Failure(NamedTuple):
    code: int
    message: str
    op: int | None
    sources: Sources
    fact: Fact | None = None


class _ServedRun(Run):
    """Ends when its caller hangs up, so that a dead worker takes nothing from a queue."""

    __slots__ = ("comm",)
    comm: Comm

    def check_alive(self) -> None:
        super().check_alive()
        if self.comm.closed():
            raise errors.CancelledError.of("The caller has gone.")

    def wait(self, event: threading.Event, op: Operation, what: str) -> None:
        while not event.wait(_POLL_SECONDS):
            self.check_alive()
        self.check_alive()


class _Visitor:
    """A session of another process. It lasts as long as the connection that opened it."""

    def __init__(self, state: TaskState, lease: Comm) -> None:
        self.state = state
        self.lease = lease
        self._unpacker = Unpacker(state)
        self._stages: dict[int, tuple[Stage, Program]] = {}
        self._kept: dict[tuple[int, int], dict[int, Any]] = {}
        self._lock = threading.Lock()

    def _prepare(self, number: int, packed: bytes) -> None:
        stage = self._unpacker.unpack(packed)
        # An op that was placed on another task has only come to be near a variable.
        self.state.check_devices([node.op for node in stage.nodes if stage.task.matches(node.op.device)])
        code = Code.of(stage.nodes, stage.slots, stage.returned + stage.kept, stage.stored)
        context = Context(f"stage {number}", self.state.settings, self.state.placement)
        pipeline.run_passes(code, context, pipeline.Stage.PROCESS)
        self._stages[number] = stage, Program(code, context, self.state, bind_function)

    def _execute(self, call: Call, comm: Comm) -> tuple[list[Any], Sources]:
        with self._lock:
            if call.packed and call.stage not in self._stages:
                self._prepare(call.stage, call.packed)
        stage, program = self._stages[call.stage]
        run = _ServedRun(self.state, 0, list(stage.stored.values()) if call.is_read_only else None, True)
        run.comm, run.sources = comm, call.sources
        env, kept = stage.slots.constants.copy(), self._kept.pop(call.run, {})
        for slot, value in (*kept.items(), *zip(stage.received, call.values)):
            env[slot] = value
        try:
            with np.errstate(all="ignore"):
                program.run(env, run)
        except BaseException:
            withdraw_unfinished_puts(stage.nodes, env)
            raise
        if not stage.is_last:
            self._kept[call.run] = kept | {slot: env[slot] for slot in stage.kept}
        return [env[slot] for slot in stage.returned], run.sources[len(call.sources) :]

    def answer(self, call: Call, comm: Comm) -> Any:
        try:
            return self._execute(call, comm)
        except errors.OpError as error:
            op = self._unpacker.numbers.get(error.op)
            return Failure(error.code, error.message, op, error.sources, error.fact)
        except SystemExit:
            return Failure(errors.UNAVAILABLE, "The task's program has ended.", None, ())
        except Exception:
            return Failure(errors.INTERNAL, traceback.format_exc(), None, ())


class Actor:
    def __init__(self, membership: Membership, config: Any) -> None:
        self.membership = membership
        self.config = config
        self.store = Store()
        self._visitors: dict[str, _Visitor] = {}

    def handlers(self) -> dict[str, network.Handler]:
        """Whatever computes or takes a lock gets a thread, so that the network's thread always answers."""
        return {"open": self._open, "run": self._run, "reset": self._reset, "ping": self._ping}

    def attach(self, config: Any) -> tuple[Store, Placement]:
        """What a new session with this configuration works on. The task's own decides the devices."""
        merged = protos.ConfigProto()
        merged.CopyFrom(self.config)
        merged.allow_soft_placement |= config.allow_soft_placement
        merged.log_device_placement |= config.log_device_placement
        store = Store() if config.isolate_session_state else self.store
        return store, Placement(merged, str(self.membership.own))

    async def _open(self, comm: Comm, parcel: network.Parcel) -> Any:
        for name in [name for name, visitor in self._visitors.items() if visitor.lease.closed()]:
            self._visitors.pop(name).state.close()
        name, config = network.unwrap(parcel)
        state = await network.in_thread(
            lambda: TaskState(*self.attach(protos.ConfigProto.FromString(config)))
        )
        self._visitors[name] = _Visitor(state, comm)
        return network.wrap((self.membership, await network.in_thread(lambda: state.placement.devices)))

    async def _run(self, comm: Comm, parcel: network.Parcel) -> Any:
        call = network.unwrap(parcel)
        visitor = self._visitors.get(call.session)
        if visitor is None or visitor.state.closed:
            message = "Session is not found: the task has restarted or been reset. Make a new session."
            return network.wrap(Failure(errors.ABORTED, message, None, ()))
        return await network.in_thread(lambda: network.wrap(visitor.answer(call, comm)))

    async def _reset(self, comm: Comm, parcel: network.Parcel) -> Any:
        await network.in_thread(lambda: self.store.reset(network.unwrap(parcel)))
        return network.wrap(None)

    async def _ping(self, comm: Comm, parcel: network.Parcel) -> Any:
        return parcel
