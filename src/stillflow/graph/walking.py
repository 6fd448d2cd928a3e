"""Goes from ops to all that they need, without recursion."""

from collections.abc import Callable, Collection, Iterable, Iterator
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
