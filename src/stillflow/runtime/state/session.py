"""What a session keeps between runs, and what one run carries along."""

import secrets
import threading
import time
import warnings
import zlib
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from stillflow.base import blas
from stillflow.base.cores import intra_op_threads
from stillflow.base.errors import CancelledError, DeadlineExceededError, FailedPreconditionError
from stillflow.base.heap import tuned_heap
from stillflow.base.provenance import MOST_SOURCES, Sources
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation
from stillflow.runtime.devices.placement import Device, Placement
from stillflow.runtime.settings import Settings
from stillflow.runtime.state import exit_gate, waiting

if TYPE_CHECKING:
    from stillflow.runtime.ir.nodes import Node, Slots

T = TypeVar("T")
_POLL_SECONDS = 0.25
_POLLS_BEFORE_WARNING = 40
_NOT_STARTED = "the queue runners were never started. Call tf.train.start_queue_runners(sess) first."


def _chosen_seeds(op: Operation, callers: tuple[Hashable, ...]) -> list[int]:
    """For an op with none. Under a graph seed, each call of a function has its own, and they repeat."""
    calls = [call for call in callers if isinstance(call, Operation)]
    if not calls or (seed := calls[0].graph.seed) is None:
        return [secrets.randbits(64), secrets.randbits(64)]
    return [seed % 2**64, zlib.crc32(" ".join(x.name for x in (*calls, op)).encode())]


class Stored:
    """A variable, or a random op's stream. The value is replaced, never changed, and None at first.

    It is a NumPy array after a write on the host and a JAX array after a compiled one. A JAX array
    is donated to the next step that writes it, so it must only be touched under `lock`.
    """

    __slots__ = ("is_stream", "lock", "op", "shape", "value", "writes")

    def __init__(self, op: Operation, lock: Any, is_stream: bool = False) -> None:
        self.op = op
        self.lock = lock
        self.is_stream = is_stream
        self.value: Any = None
        self.shape: tuple[int, ...] | None = None
        self.writes = 0


class State:
    is_shared = False
    """Whether other sessions use the same variables."""

    def __init__(self, placement: Placement) -> None:
        tuned_heap()
        blas.limit_threads(intra_op_threads())
        self.placement = placement
        self.settings = Settings.from_environment()
        self.closed = False
        self.layout = 0
        """Changes whenever a variable gets a new shape, so that steady steps need not look at each."""
        self.runners_started = False
        self.input_failure: Exception | None = None
        self.waits: set[threading.Event] = set()
        self._variables_lock = threading.RLock()
        self._resources_lock = threading.RLock()
        self._resources: dict[Hashable, Any] = {}

    def resource(self, key: Hashable, create: Callable[[], T]) -> T:
        if (found := self._resources.get(key)) is not None:
            return found
        with self._resources_lock:
            if key not in self._resources:
                self._resources[key] = create()
            return self._resources[key]

    @staticmethod
    def variable_key(op: Operation) -> Hashable:
        return op.type == "VarHandleOp", op.attrs["container"], op.attrs["shared_name"] or op.name

    def variable(self, op: Operation) -> Stored:
        return self.resource(self.variable_key(op), lambda: Stored(op, self._variables_lock))

    def stream(self, op: Operation, callers: tuple[Hashable, ...]) -> Stored:
        def start() -> Stored:
            seeds = [op.attrs["seed"] % 2**64, op.attrs["seed2"] % 2**64]
            if not any(seeds):
                seeds = _chosen_seeds(op, callers)
            stream = Stored(op, threading.RLock(), is_stream=True)
            stream.value, stream.shape = np.array([*seeds, 0], np.uint64), (3,)
            return stream

        return self.resource((op, callers), start)

    def commit(self, stored: Stored, value: Any) -> None:
        if value is not stored.value:
            stored.value = value
            stored.writes += 1
            if (shape := None if value is None else value.shape) != stored.shape:
                stored.shape = shape
                self.layout += 1

    def devices(self) -> list[Device]:
        return list(self.placement.devices)

    def check_devices(self, ops: Sequence[Operation]) -> None:
        self.placement.check(ops)

    def distribute(
        self, nodes: "list[Node]", results: Sequence[int], initial: dict[int, Stored], slots: "Slots"
    ) -> "tuple[list[Node], dict[int, Stored]]":
        """The nodes of a plan that run in this process, and the versions that they take from it."""
        return nodes, initial

    def check_open(self) -> None:
        if self.closed:
            raise RuntimeError("Attempted to use a closed Session.")

    def close(self) -> None:
        self.closed = True
        self._resources = {}
        for event in self.waits.copy():
            event.set()


class Run:
    """One call of `Session.run`."""

    __slots__ = ("deadline", "is_fed", "loop_budget", "loop_steps", "reads", "sources", "state")

    def __init__(
        self, state: State, timeout_ms: int, reads: Sequence[Stored] | None, is_fed: bool = False
    ) -> None:
        exit_gate.check()
        self.is_fed = is_fed
        self.sources: Sources = ()
        self.state = state
        self.deadline = time.monotonic() + timeout_ms / 1000 if timeout_ms > 0 else None
        self.reads = reads
        """The variables that a read-only run depends on; None if it writes any, or its answer may vary."""
        self.loop_steps = 0
        self.loop_budget = float("inf")

    @property
    def input_failure(self) -> Exception | None:
        return self.state.input_failure

    def note(self, sources: Sources) -> None:
        if len(self.sources) < MOST_SOURCES:
            self.sources += sources

    def keep(self, value: Any) -> Any:
        return value.copy() if self.is_fed and type(value) is np.ndarray and value.base is not None else value

    def check_alive(self) -> None:
        exit_gate.check()
        if self.state.closed:
            raise CancelledError.of("The run was cancelled: Session has been closed.")
        if self.deadline is not None and time.monotonic() > self.deadline:
            raise DeadlineExceededError.of("Timed out waiting for notification: the run passed its timeout.")

    def wait(self, event: threading.Event, op: Operation, what: str) -> None:
        self.state.waits.add(event)
        try:
            self.check_alive()
            if self.deadline is None:
                self._wait_without_deadline(event, op, what)
            while self.deadline is not None and not event.wait(self.deadline - time.monotonic()):
                self.check_alive()
        finally:
            self.state.waits.discard(event)
        if self.state.closed or exit_gate.closed:
            self.check_alive()

    def _wait_without_deadline(self, event: threading.Event, op: Operation, what: str) -> None:
        thread, main = threading.current_thread(), threading.main_thread()
        polls = 0
        with waiting.blocked_on(event):
            while not event.wait(_POLL_SECONDS):
                polls += 1
                if thread is main:
                    self._complain_if_stuck(op, what, warn=polls == _POLLS_BEFORE_WARNING)
                elif not thread.daemon and waiting.program_is_over():
                    raise CancelledError.of(f"{what} would wait for ever: the main thread has ended.")

    def _complain_if_stuck(self, op: Operation, what: str, warn: bool) -> None:
        forgotten = op.graph.get_collection(GraphKeys.QUEUE_RUNNERS) and not self.state.runners_started
        if not self.state.is_shared and waiting.every_thread_is_blocked():
            cause = _NOT_STARTED if forgotten else "every other thread has ended or is also waiting."
            raise FailedPreconditionError.of(f"{what} would wait for ever: {cause}")
        if forgotten and warn:  # another thread, such as one of a notebook's, could still start them
            warnings.warn(f"{what} may wait for ever: {_NOT_STARTED}", stacklevel=1)

    def spawn(self, work: Callable[[Any], None], name: str) -> None:
        threading.Thread(target=work, args=(Run(self.state, 0, None),), name=name, daemon=True).start()
