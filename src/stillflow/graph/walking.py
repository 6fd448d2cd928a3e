"""Goes from ops to all that they need, without recursion."""

import graphlib
import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from stillflow.graph.operation import Operation


def upstream(
    starts: Iterable[Operation],
    fed: Collection[Any] = (),
    goes_past: Callable[[Operation], bool] | None = None,
) -> Iterator[Operation]:
    """`starts` and the ops that they need, nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for op in found:
        yield op
        if goes_past is None or goes_past(op):
            for source in [x.op for x in op.inputs if x not in fed] + op.control_inputs:
                if source not in seen:
                    seen.add(source)
                    found.append(source)


def downstream(starts: Iterable[Operation]) -> list[Operation]:
    """`starts` and the ops that are computed from their outputs, nearest first."""
    return reachable(starts, lambda op: (reader for output in op.outputs for reader in output.readers))


def reachable(
    starts: Iterable[Operation], neighbours: Callable[[Operation], Iterable[Operation]]
) -> list[Operation]:
    """`starts` and all that `neighbours` leads to from them, nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for op in found:
        for other in neighbours(op):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def oldest_first(sources: Mapping[Operation, Iterable[Operation]]) -> list[Operation]:
    """Each op after its sources, and otherwise in the order of creation. A cycle raises ValueError."""
    sorter = graphlib.TopologicalSorter(sources)
    sorter.prepare()
    ready: list[tuple[int, Operation]] = []
    ordered = []
    while sorter.is_active():
        for op in sorter.get_ready():
            heapq.heappush(ready, (op.id, op))
        ordered.append(heapq.heappop(ready)[1])
        sorter.done(ordered[-1])
    return ordered
