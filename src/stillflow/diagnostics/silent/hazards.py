"""The ops that can make NaN or infinity out of finite numbers, and why they do."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.base.wording import listing
from stillflow.diagnostics.graphs import before_rearranging, located
from stillflow.graph.inference import constant_value
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

_HUGE = 1e12
_DIVERGED = "lower the learning rate, scale the inputs, or clip the gradients."
# The input that must not be zero or negative, the likeliest ops first.
_FRAGILE_INPUT = {"Log": 0, "Sqrt": 0, "Rsqrt": 0, "RealDiv": 1, "Div": 1, "Reciprocal": 0}


def is_huge(values: Sequence[Any]) -> bool:
    arrays = (x for x in map(np.asarray, values) if x.dtype.kind == "f" and x.size)
    return any(np.abs(x).max() > min(_HUGE, np.finfo(x.dtype).max ** 0.5) for x in arrays)


def fix_for(op: Operation) -> str:
    if op.type == "Log" and any(x.type in ("Softmax", "Sigmoid") for x in _makers(op.inputs[0])):
        return "compute the loss from the logits, with softmax_ or sigmoid_cross_entropy_with_logits."
    if op.type == "Exp":
        return (
            "use tf.nn.softmax, tf.sigmoid or tf.reduce_logsumexp, which do not overflow, or clip the input."
        )
    return "keep that input above zero, as tf.maximum(x, 1e-8) does."


def _makers(tensor: Tensor) -> list[Operation]:
    op = before_rearranging(tensor).op
    return [op, *(x.op for x in op.inputs if op.type == "Sub")]


def reason(op: Operation, inputs: Sequence[Any]) -> tuple[str, str]:
    """Why the op failed on these inputs, and the fix."""
    if op.type in _FRAGILE_INPUT or op.type == "Pow":
        position = _FRAGILE_INPUT.get(op.type, 0)
        value, source = np.asarray(inputs[position]), op.inputs[position].op.name
        if op.type in ("Log", "Sqrt", "Rsqrt", "Pow") and (value < 0).any() and not is_huge(inputs):
            return f"its input {source} is negative, down to {value.min():g}", fix_for(op)
        if (value == 0).any():
            return f"its {'divisor' if position else 'input'} {source} contains zero", fix_for(op)
    if op.type == "Mean" and not np.size(inputs[0]):
        return (
            "it is the mean of no values",
            "skip empty batches and masks, or divide a sum with tf.div_no_nan.",
        )
    sizes = [np.abs(x).max() for x in map(np.asarray, inputs) if x.dtype.kind == "f" and x.size]
    what = f"its inputs reach {max(sizes, default=0):.3g} in size"
    if op.type == "Exp":
        return f"it overflowed, since {what}", fix_for(op)
    if is_huge(inputs):
        return f"it overflowed, since {what}, so training has probably diverged", _DIVERGED
    return what, "keep its input within the range where it is defined, as tf.clip_by_value does."


def _is_guarded(tensor: Tensor) -> bool:
    op = before_rearranging(tensor).op
    if op.type in ("Add", "AddV2"):
        return any(constant_value(x) is not None for x in op.inputs)
    return op.type in ("Maximum", "ClipByValue", "Exp", "Size") or constant_value(tensor) is not None


def suspect(loss: Tensor, needed: Sequence[Operation]) -> tuple[Operation, str, str]:
    """An op, what to say and a fix, going by the graph alone, for a run that cannot be repeated."""
    fragile = [
        op
        for op_type, position in _FRAGILE_INPUT.items()
        for op in needed
        if op.type == op_type and not _is_guarded(op.inputs[position]) and "dropout" not in op.name
    ]
    exact = "STILLFLOW_TRACE_NAN=1 finds the op for certain if the inputs are fed."
    if not fragile:
        return loss.op, f"Likely cause: training diverged, or the data holds NaN. {exact}", _DIVERGED
    names = listing(map(located, fragile), 3)
    return (
        fragile[0],
        f"Likely cause: a zero or negative input to {names}, or else divergence. {exact}",
        fix_for(fragile[0]),
    )
