"""What a session keeps between runs, and what one run carries along."""

import secrets
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from stillflow.base.errors import CancelledError, DeadlineExceededError
from stillflow.graph.operation import Operation
from stillflow.runtime.settings import Settings

T = TypeVar("T")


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
    def __init__(self) -> None:
        self.settings = Settings.from_environment()
        self.closed = False
        self.layout = 0
        """Changes whenever a variable gets a new shape, so that steady steps need not look at each."""
        self._variables_lock = threading.RLock()
        self._resources_lock = threading.RLock()
        self._resources: dict[Hashable, Any] = {}

    def resource(self, key: Hashable, create: Callable[[], T]) -> T:
        with self._resources_lock:
            if key not in self._resources:
                self._resources[key] = create()
            return self._resources[key]

    def variable(self, op: Operation) -> Stored:
        key = (op.type == "VarHandleOp", op.attrs["container"], op.attrs["shared_name"] or op.name)
        return self.resource(key, lambda: Stored(op, self._variables_lock))

    def stream(self, op: Operation, callers: tuple[Operation, ...]) -> Stored:
        def start() -> Stored:
            seeds = [op.attrs["seed"] % 2**64, op.attrs["seed2"] % 2**64]
            if not any(seeds):
                seeds = [secrets.randbits(64), secrets.randbits(64)]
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

    def close(self) -> None:
        self.closed = True
        self._resources = {}


class Run:
    """One call of `Session.run`."""

    __slots__ = ("deadline", "loop_budget", "loop_steps", "reads", "state")

    def __init__(self, state: State, timeout_ms: int, reads: Sequence[Stored] | None) -> None:
        self.state = state
        self.deadline = time.monotonic() + timeout_ms / 1000 if timeout_ms > 0 else None
        self.reads = reads
        """The variables that a read-only run depends on; None if it writes any."""
        self.loop_steps = 0
        self.loop_budget = float("inf")

    def check_alive(self) -> None:
        if self.state.closed:
            raise CancelledError.of("Session has been closed.")
        if self.deadline is not None and time.monotonic() > self.deadline:
            raise DeadlineExceededError.of("Timed out waiting for notification: the run passed its timeout.")
