"""Staging areas: queues with no batching and no closing."""

import collections
from collections.abc import Sequence

from stillflow.base.errors import InvalidArgumentError, ResourceExhaustedError
from stillflow.graph.kernel import Array, Element, ExternalKernel
from stillflow.graph.shape_query import scalar
from stillflow.ops.queues.elements import external, shared
from stillflow.ops.queues.monitor import Monitor


class _Area(Monitor):
    def __init__(self) -> None:
        super().__init__()
        self.elements: collections.deque[Element] = collections.deque()


def _bytes(values: Sequence[Array]) -> int:
    return sum(value.nbytes for value in values)


@external("Stage")
def _put(k: ExternalKernel, *values: Array) -> None:
    area, capacity, limit = shared(k, _Area, _Area), k.attrs["capacity"], k.attrs["memory_limit"]
    if limit and _bytes(values) > limit:
        raise ResourceExhaustedError.of(
            f"Attempted to insert {_bytes(values)} bytes into a staging area with a memory limit of {limit}."
        )

    def has_room() -> bool:
        is_full = capacity and len(area.elements) >= capacity
        return not is_full and (
            not limit or _bytes(values) + sum(_bytes(x) for x, _ in area.elements) <= limit
        )

    with area.changing(k, has_room):
        area.elements.append(([*map(k.run.keep, values)], k.run.sources))


@external("Unstage", "StagePeek")
def _get(k: ExternalKernel, index: Array = 0) -> Sequence[Array]:
    area = shared(k, _Area, _Area)
    if index < 0:
        raise InvalidArgumentError.of(f"The index to peek at must be >= 0, but is {index}.")
    with area.changing(k, lambda: len(area.elements) > index):
        values, sources = area.elements.popleft() if k.op.type == "Unstage" else area.elements[int(index)]
    k.run.note(sources)
    return values


@external("StageSize", shape=scalar)
def _size(k: ExternalKernel) -> int:
    return len(shared(k, _Area, _Area).elements)


@external("StageClear")
def _clear(k: ExternalKernel) -> None:
    with (area := shared(k, _Area, _Area)).changing(k):
        area.elements.clear()
