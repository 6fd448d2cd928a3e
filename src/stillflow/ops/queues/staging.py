"""Staging areas: queues with no batching and no closing."""

import collections
import threading
from collections.abc import Sequence

from stillflow.base.errors import InvalidArgumentError, ResourceExhaustedError
from stillflow.graph.kernel import Array, Element, ExternalKernel, Running
from stillflow.graph.operation import Operation
from stillflow.graph.registry import BufferAccess
from stillflow.graph.shape_query import scalar
from stillflow.ops.queues.elements import Handled, begins_put, external, shared
from stillflow.ops.queues.monitor import Monitor


def _bytes(values: Sequence[Array]) -> int:
    return sum(value.nbytes for value in values)


class _Area(Monitor):
    def __init__(self, capacity: int, memory_limit: int) -> None:
        super().__init__()
        self.elements: collections.deque[Element] = collections.deque()
        self._capacity, self._memory_limit = capacity, memory_limit
        self._line: collections.deque[_Put] = collections.deque()

    def _has_room(self, element: Element) -> bool:
        if self._capacity and len(self.elements) >= self._capacity:
            return False
        limit = self._memory_limit
        return not limit or sum(_bytes(values) for values, _ in (*self.elements, element)) <= limit

    def admit(self) -> None:
        """Under the lock, moves in the waiting elements that now fit."""
        while self._line and self._has_room(self._line[0].element):
            put = self._line.popleft()
            self.elements.append(put.element)
            put.is_in.set()

    def set_waiting(self, put: "_Put", is_waiting: bool) -> None:
        with self._lock:
            if is_waiting:
                self._line.append(put)
            elif put in self._line:
                self._line.remove(put)
            self._announce_change()
            self.admit()


class _Put(Handled):
    def __init__(self, area: _Area, op: Operation, element: Element) -> None:
        self._area, self._op, self.element = area, op, element
        self.is_in = threading.Event()
        area.set_waiting(self, True)

    def finish(self, run: Running) -> None:
        try:
            if not self.is_in.is_set():
                run.wait(self.is_in, self._op, repr(self._op.name))
        except BaseException:
            self.withdraw()
            raise

    def withdraw(self) -> None:
        self._area.set_waiting(self, False)


def _area_of(k: ExternalKernel) -> _Area:
    return shared(k, _Area, lambda: _Area(k.attrs["capacity"], k.attrs["memory_limit"]))


@begins_put("Stage")
def _put(k: ExternalKernel, *values: Array) -> _Put:
    if (limit := k.attrs["memory_limit"]) and _bytes(values) > limit:
        raise ResourceExhaustedError.of(
            f"Attempted to insert {_bytes(values)} bytes into a staging area with a memory limit of {limit}."
        )
    return _Put(_area_of(k), k.op, ([*map(k.run.keep, values)], k.run.sources))


@external("Unstage", "StagePeek", buffer=BufferAccess.TAKE)
def _get(k: ExternalKernel, index: Array = 0) -> Sequence[Array]:
    area = _area_of(k)
    if index < 0:
        raise InvalidArgumentError.of(f"The index to peek at must be >= 0, but is {index}.")
    with area.changing(k, lambda: len(area.elements) > index):
        values, sources = area.elements.popleft() if k.op.type == "Unstage" else area.elements[int(index)]
        area.admit()
    k.run.note(sources)
    return values


@external("StageSize", shape=scalar)
def _size(k: ExternalKernel) -> int:
    return len(_area_of(k).elements)


@external("StageClear")
def _clear(k: ExternalKernel) -> None:
    with (area := _area_of(k)).changing(k):
        area.elements.clear()
        area.admit()
