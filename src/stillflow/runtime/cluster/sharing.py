"""What a task keeps for all of its sessions: variables, and the queues and tables that have a name."""

import threading
import weakref
from collections.abc import Callable, Collection, Hashable
from typing import Any, TypeVar

from stillflow.base.errors import AbortedError, InvalidArgumentError
from stillflow.graph.operation import Operation
from stillflow.runtime.devices.placement import Placement
from stillflow.runtime.state.session import State
from stillflow.runtime.state.variables import Stored, VariableStore

T = TypeVar("T")


class Store:
    def __init__(self) -> None:
        self.variables = VariableStore()
        self.lock = threading.RLock()
        self.resources: dict[Any, Any] = {}
        self.sessions: weakref.WeakSet[TaskState] = weakref.WeakSet()

    def reset(self, containers: Collection[str]) -> None:
        """Ends every session, and forgets what is in these containers."""
        with self.lock:
            sessions = list(self.sessions)
            self.resources = {key: x for key, x in self.resources.items() if key[1] not in containers}
            self.variables.forget(containers.__contains__)
        for session in sessions:
            session.was_reset = not session.closed
            session.close()


def _is_named(key: Hashable) -> bool:
    """Such a key starts with a kind, a container and a name. A private resource has its op for a name."""
    return isinstance(key, tuple) and len(key) > 2 and isinstance(key[1], str) and isinstance(key[2], str)


class TaskState(State):
    """One session's view of a task."""

    is_shared = True

    def __init__(self, store: Store, placement: Placement) -> None:
        self._store = store
        super().__init__(placement)
        self.variables = store.variables
        self.was_reset = False
        with store.lock:
            store.sessions.add(self)

    def resource(self, key: Hashable, create: Callable[[], T]) -> T:
        if not _is_named(key):
            return super().resource(key, create)
        with self._store.lock:
            if key not in self._store.resources:
                self._store.resources[key] = create()
            return self._store.resources[key]

    def variable(self, op: Operation) -> Stored:
        stored = super().variable(op)
        if (held := stored.op.attrs["dtype"]) is not op.attrs["dtype"]:
            raise InvalidArgumentError.of(
                f"{self.placement.task} already holds the variable {op.name} as {held.name}, but this graph "
                f"has it as {op.attrs['dtype'].name}. Restart the task, or call tf.Session.reset(target).",
                op,
            )
        # Graphs may declare different shapes under one name, and plans must trust their own.
        if stored.op.attrs["shape"] != op.attrs["shape"]:
            stored.op = op
        return stored

    def check_open(self) -> None:
        if self.was_reset:
            raise AbortedError.of("Session is not found: tf.Session.reset has ended it. Make a new one.")
        super().check_open()
