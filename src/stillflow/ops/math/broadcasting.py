"""Undoing a broadcast in a gradient."""

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.basics import shape_of
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor


def _stretched_axes(first: list[int], second: list[int]) -> list[list[int]]:
    if first == second:
        return [[], []]
    rank = max(len(first), len(second))
    padded = [[1] * (rank - len(sizes)) + sizes for sizes in (first, second)]
    return [[axis for axis, size in enumerate(sizes) if size == 1] for sizes in padded]


def _axes_shapes(s: ShapeQuery) -> list[Shape]:
    for shape in s.shapes:
        shapes.with_rank(shape, 1)
    first, second = s.value(0), s.value(1)
    if first is None or second is None:
        return [(None,), (None,)]
    shapes.broadcast(tuple(first.tolist()), tuple(second.tolist()))
    return [(len(axes),) for axes in _stretched_axes(first.tolist(), second.tolist())]


@kernel("BroadcastGradientArgs", shape=_axes_shapes, static=("s0", "s1"))
def _broadcast_gradient_args(k: Kernel, first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    return [np.array(axes, first.dtype) for axes in _stretched_axes(first.tolist(), second.tolist())]


no_gradient("BroadcastGradientArgs")


def unbroadcast(grad: Tensor, x: Tensor, other: Shape) -> Tensor:
    """Sums `grad` down to the shape of `x`, which was broadcast against a tensor of shape `other`."""
    own = x.static_shape
    if other == ():
        return grad
    if own is None or other is None:
        return _sum_to_shape(grad, x)
    added = max(len(other) - len(own), 0)
    sizes = list(zip(own, ((1,) * len(own) + other)[len(other) :]))
    if any(size is None and facing != 1 for size, facing in sizes):
        return _sum_to_shape(grad, x)
    if stretched := [added + axis for axis, (size, facing) in enumerate(sizes) if size == 1 != facing]:
        grad = raw.Sum(grad, stretched, keep_dims=True)
    return raw.Sum(grad, list(range(added))) if added else grad


def _sum_to_shape(grad: Tensor, x: Tensor) -> Tensor:
    shape = shape_of(x)
    axes, _ = raw.BroadcastGradientArgs(shape, shape_of(grad))
    summed = raw.Reshape(raw.Sum(grad, axes), shape)
    summed.set_shape(x.static_shape)
    return summed
