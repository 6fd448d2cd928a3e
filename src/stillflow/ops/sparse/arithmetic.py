"""Combining two sparse tensors, and reducing one along its axes."""

from typing import Any

import numpy as np

from stillflow.base import dtypes, shapes
from stillflow.base.shapes import Shape
from stillflow.graph.basics import filled_like, size_of
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.sparse.coordinates import (
    check_bounds,
    flat_positions,
    grouped,
    merged,
    places_within,
    sorting_order,
    spread,
)
from stillflow.ops.sparse.part_shapes import count_and_rank, dense_shape, part_shapes

no_gradient("SparseAddGrad", "SparseSparseMaximum", "SparseSparseMinimum")


def _union_shapes(s: ShapeQuery) -> list[Shape]:
    return part_shapes(shapes.merge_dims(count_and_rank(s)[1], count_and_rank(s, 3)[1]))


def _check_same_shape(k: Kernel, first: np.ndarray, second: np.ndarray) -> None:
    k.check(first == second, f"Operands' shapes do not match: got {first.tolist()} and {second.tolist()}")


@kernel("SparseAdd", shape=_union_shapes, host=True)
def _add(k: Kernel, *inputs: Any) -> list[np.ndarray]:
    _check_same_shape(k, inputs[2], inputs[5])
    indices, first, second = merged(inputs[0], inputs[3])
    count = len(indices)
    total = spread(count, first, inputs[1]) + spread(count, second, inputs[4])
    # Only an element that both operands have can be dropped.
    kept = ~(spread(count, first, True) & spread(count, second, True) & (np.abs(total) < inputs[6]))
    return [indices[kept], total[kept], inputs[2]]


@kernel("SparseAddGrad", shape=lambda s: [shapes.with_rank(x, 2)[:1] for x in s.shapes[1:3]], host=True)
def _add_backward(k: Kernel, grad: Any, first: Any, second: Any, kept: Any) -> list[np.ndarray]:
    indices, *places = merged(first, second)
    whole = spread(len(indices), places_within(indices, kept), grad)
    return [whole[own] for own in places]


@gradient("SparseAdd")
def _add_gradient(op: Operation, *grads: Any) -> list[Tensor | None]:
    first, second = raw.SparseAddGrad(grads[1], op.inputs[0], op.inputs[3], op.outputs[0])
    return [None, first, None, None, second, None, None]


@kernel("SparseSparseMaximum", "SparseSparseMinimum", shape=_union_shapes, host=True)
def _extreme(k: Kernel, *inputs: Any) -> list[np.ndarray]:
    _check_same_shape(k, inputs[2], inputs[5])
    indices, first, second = merged(inputs[0], inputs[3])
    a, b = spread(len(indices), first, inputs[1]), spread(len(indices), second, inputs[4])
    return [indices, np.where(b > a if k.op.type.endswith("Maximum") else b < a, b, a)]


def _remaining(
    sizes: tuple[Any, ...], axes: np.ndarray, keep_dims: bool
) -> tuple[np.ndarray, tuple[Any, ...]]:
    """Which axes are kept, and the shape of the result."""
    kept = np.ones(len(sizes), bool)
    kept[[shapes.normalize_axis(axis, len(sizes)) for axis in axes.ravel()]] = False
    return kept, tuple(size if stays else 1 for size, stays in zip(sizes, kept) if stays or keep_dims)


def _reduced_shape(s: ShapeQuery) -> Shape:
    count_and_rank(s)
    sizes, axes = dense_shape(s, 2), s.value(3)
    return None if sizes is None or axes is None else _remaining(sizes, axes, s.attrs["keep_dims"])[1]


def _per_group(combine: np.ufunc, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    order = np.argsort(groups, kind="stable")
    return combine.reduceat(values[order], np.flatnonzero(np.diff(groups[order], prepend=-1)))


@kernel(
    "SparseReduceSumSparse",
    "SparseReduceMaxSparse",
    shape=lambda s: part_shapes(shapes.rank_of(_reduced_shape(s))),
    host=True,
)
def _reduce(k: Kernel, indices: Any, values: Any, sizes: Any, axes: Any) -> list[np.ndarray]:
    kept, shape = _remaining(tuple(sizes.tolist()), axes, k.attrs["keep_dims"])
    remaining, groups = grouped(indices * kept if k.attrs["keep_dims"] else indices[:, kept])
    reduced = _per_group(np.add if "Sum" in k.op.type else np.maximum, values, groups)
    return [remaining, reduced, np.array(shape, np.int64)]


@kernel("SparseReduceSum", "SparseReduceMax", shape=_reduced_shape, host=True)
def _reduce_to_dense(k: Kernel, *inputs: Any) -> np.ndarray:
    indices, values, sizes = _reduce(k, *inputs)
    check_bounds(k, indices, sizes.tolist())
    result = np.zeros(sizes, values.dtype)
    result.reshape(-1)[flat_positions(indices, sizes.tolist())] = values
    return result


@gradient("SparseReduceSum")
def _sum_gradient(op: Operation, grad: Any) -> list[Tensor | None]:
    indices, values, sizes, axes = op.inputs
    rank, axes = size_of(sizes), raw.Reshape(axes, [-1])
    kept = raw.DynamicStitch(
        [raw.Range(0, rank, 1), axes % rank], [sizes, raw.Cast(axes * 0 + 1, DstT=dtypes.int64)]
    )
    return [
        None,
        raw.SparseDenseCwiseMul(indices, filled_like(values, 1), sizes, raw.Reshape(grad, kept)),
        None,
        None,
    ]


@kernel("SparseSoftmax", shape=lambda s: count_and_rank(s)[:1], host=True)
def _softmax(k: Kernel, indices: np.ndarray, values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    k.check(len(sizes) >= 2, f"Input should have rank >= 2, but received shape: {sizes.tolist()}")
    order = sorting_order(indices)
    values, (_, rows) = values[order], grouped(indices[order, :-1])
    weights = np.exp(values - _per_group(np.maximum, values, rows)[rows])
    return weights / _per_group(np.add, weights, rows)[rows]


@gradient("SparseSoftmax")
def _softmax_gradient(op: Operation, grad: Any) -> list[Tensor | None]:
    (indices, _, sizes), weights = op.inputs, op.outputs[0]
    totals = raw.SparseReduceSum(indices, weights * grad, sizes, [-1], keep_dims=True)
    return [None, weights * raw.SparseDenseCwiseAdd(indices, grad, sizes, -totals), None]
