"""The body that each kind of call stands for. The planner puts it in the call's place."""

from stillflow.graph.functions import Body, named_body
from stillflow.graph.operation import Operation


def body_of(op: Operation) -> Body | None:
    """A body whose arguments line up with `op`'s inputs, or None if `op` is not a call."""
    if op.type in op.graph.functions:
        return op.graph.functions[op.type].body(op.attrs)
    if op.type in ("PartitionedCall", "StatefulPartitionedCall"):
        return named_body(op.graph, op.attrs["f"])
    return None
