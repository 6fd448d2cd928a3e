"""Changes existing nodes, and takes back what had been inferred from them as they were."""

from collections.abc import Iterable
from typing import Any

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.flow.kinds import NEXT_ITERATION
from stillflow.graph.inference import infer_shapes
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.graph.walking import downstream, oldest_first


def _has_informed_readers(old: Tensor, new: Tensor) -> bool:
    """Whether values or shapes further on may rest on what is not true of `new`."""
    # An integer tensor may be known in part, which is not recorded on it.
    is_known = old.known_value is not None or old.dtype.is_integer
    return is_known or not shapes.covers(old.static_shape, new.static_shape)


def _inferred(op: Operation) -> list[Shape]:
    try:
        return infer_shapes(op)
    except ValueError:
        return [None] * len(op.outputs)  # a later edit may mend it, and otherwise the run reports it


def rewire(edges: Iterable[tuple[Operation, int, Tensor]]) -> None:
    """Makes each tensor the input of that op at that position."""
    edges = list(edges)
    for op, _, tensor in edges:
        op.graph.check_not_finalized()
        op.graph.own(tensor)
    misinformed = (op for op, index, tensor in edges if _has_informed_readers(op.inputs[index], tensor))
    before = {op: _inferred(op) for op in downstream(misinformed)}
    for op, index, tensor in edges:
        op.replace_input(index, tensor)
    _infer_again(before)


def reattribute(op: Operation, attrs: dict[str, Any]) -> None:
    """Gives `op` these attributes in place of its own."""
    changed = {name for name in {*attrs, *op.attrs} if attrs.get(name) is not op.attrs.get(name)}
    if op.signature.output_dtypes(attrs) != [output.dtype for output in op.outputs]:
        raise ValueError(f"The outputs of {op.name!r} would change their number or types.\n{op.describe()}")
    # An attribute with an underscore is a note, which no shape rule or kernel reads.
    misinformed = [] if all(name.startswith("_") for name in changed) else downstream([op])
    before = {each: _inferred(each) for each in misinformed}
    op.attrs = attrs
    op.graph.edits.append(op.id)
    _infer_again(before)


def _infer_again(before: dict[Operation, list[Shape]]) -> None:
    """`before` has the shapes that were inferred for each op until the change."""
    for op in before:
        for output in op.outputs:
            output.known_value = None
    sources = {
        op: [x.op for x in op.inputs if x.op in before and x.op.type not in NEXT_ITERATION] for op in before
    }
    try:
        ordered = oldest_first(sources)
    except ValueError:
        ordered = list(before)  # a cycle, which a run reports
    for op in ordered:
        # What `set_shape` added is kept, unless the inference under it no longer holds.
        for output, old, new in zip(op.outputs, before[op], _inferred(op)):
            if not shapes.covers(old, new):
                output.static_shape = new
