"""State that threads wait on until it is as they need it."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from stillflow.graph.kernel import ExternalKernel
from stillflow.ops.queues.elements import Handled


class Monitor(Handled):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._changed = threading.Event()

    def _announce_change(self) -> None:
        """Under the lock."""
        changed, self._changed = self._changed, threading.Event()
        changed.set()

    @contextlib.contextmanager
    def changing(self, k: ExternalKernel, is_ready: Callable[[], bool] = lambda: True) -> Iterator[None]:
        """Waits until `is_ready()`, and keeps other threads out for the length of the block."""
        while True:
            with self._lock:
                changed = self._changed
                if is_ready():
                    self._announce_change()
                    yield
                    return
            k.run.wait(changed, k.op, repr(k.op.name))
