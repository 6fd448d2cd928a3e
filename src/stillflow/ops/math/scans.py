"""Running sums and products along an axis."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import emit, raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import same_as_input
from stillflow.graph.tensor import Tensor
from stillflow.ops.math.rows import conjugate


def _scan(
    op_type: str, accumulate: Callable[[Kernel, Array, int], Array], neutral: Callable[[Any], Any]
) -> None:
    """`neutral(dtype)` is the total of no elements, which an exclusive scan starts with."""

    @kernel(op_type, shape=same_as_input, static=("axis",))
    def run(k: Kernel, x: Array, axis_input: np.ndarray) -> Array:
        shapes.with_rank(axis_input.shape, 0)
        axis = shapes.normalize_axis(int(axis_input), x.ndim)
        if k.attrs["reverse"]:
            x = k.xp.flip(x, axis)
        if k.attrs["exclusive"] and x.size:
            before = (slice(None),) * axis
            first = k.xp.full_like(x[*before, :1], neutral(k.attrs["T"]))
            x = k.xp.concatenate([first, x[*before, :-1]], axis)
        totals = accumulate(k, x, axis)
        return k.xp.flip(totals, axis) if k.attrs["reverse"] else totals


def _running_logsumexp(k: Kernel, x: Array, axis: int) -> Array:
    return k.lax.cumlogsumexp(x, axis) if k.traced else np.logaddexp.accumulate(x, axis)


_scan("Cumsum", lambda k, x, axis: x.cumsum(axis, x.dtype), lambda dtype: 0)
_scan("Cumprod", lambda k, x, axis: x.cumprod(axis, x.dtype), lambda dtype: 1)
_scan("CumulativeLogsumexp", _running_logsumexp, lambda dtype: dtype.min)


def _backwards(op: Operation, op_type: str, values: Any) -> Tensor:
    return emit(
        op_type, values, op.inputs[1], exclusive=op.attrs["exclusive"], reverse=not op.attrs["reverse"]
    )


@gradient("Cumsum")
def _sum_gradient(op: Operation, grad: Any) -> list[Tensor | None]:
    return [_backwards(op, "Cumsum", grad), None]


@gradient("Cumprod")
def _product_gradient(op: Operation, grad: Any) -> list[Tensor | None]:
    """As in TensorFlow 1.15, this is NaN at a zero."""
    return [raw.Div(_backwards(op, "Cumsum", conjugate(op.outputs[0]) * grad), conjugate(op.inputs[0])), None]


@gradient("CumulativeLogsumexp")
def _logsumexp_gradient(op: Operation, grad: Any) -> list[Tensor | None]:
    """Stays in log space, where positive and negative gradients have to travel apart."""

    def positive_part(values: Tensor) -> Tensor:
        logs = raw.SelectV2(values > 0, raw.Log(raw.SelectV2(values > 0, values, 1)), -math.inf)
        terms = raw.Maximum(logs - op.outputs[0], values.dtype.min)
        return raw.Exp(_backwards(op, op.type, terms) + op.inputs[0])

    grad = convert_to_tensor(grad)
    return [positive_part(grad) - positive_part(-grad), None]
