"""Tells which fetched scalars are losses."""

import re

from stillflow.diagnostics.history import Step
from stillflow.graph.inference import VARIABLE_TYPES
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

_LOSS_NAME = re.compile(r"loss|cost(?![a-z])|cross_?entropy", re.I)
_NOT_COMPUTED = {"Const", "Placeholder", "PlaceholderWithDefault", "ReadVariableOp", *VARIABLE_TYPES}


def _is_scalar(op: Operation) -> bool:
    return bool(op.outputs) and op.outputs[0].static_shape == () and op.outputs[0].dtype.is_floating


def terms(tensor: Tensor) -> set[Operation]:
    """The scalars that `tensor` is put together from, and the arrays that they sum up."""
    found, pending = set(), [tensor.op]
    while pending:
        op = pending.pop()
        is_read = op.type == "Identity" and op.inputs[0].dtype.is_ref
        if op not in found and op.type not in _NOT_COMPUTED and not is_read:
            found.add(op)
            pending += [x.op for x in op.inputs if x.dtype.is_floating] if _is_scalar(op) else []
    return found


def differentiated_with(tensor: Tensor) -> list[Tensor]:
    """The tensors, differentiated for variables, that have a term in common with `tensor`."""
    own = terms(tensor)
    return [y for y in list(tensor.graph.differentiated) if y is tensor or not own.isdisjoint(terms(y))]


def _is_loss(tensor: Tensor) -> bool:
    if differentiated_with(tensor) or tensor in tensor.graph.get_collection(GraphKeys.LOSSES):
        return True
    return any(
        _LOSS_NAME.search(op.name) for op in terms(tensor)
    )  # all there is to go by in an imported graph


def fetched_losses(step: Step) -> list[int]:
    """Their positions among the step's fetches."""
    return [
        position
        for position, x in enumerate(step.fetches)
        if isinstance(x, Tensor) and x.static_shape == () and x.dtype.is_floating and _is_loss(x)
    ]
