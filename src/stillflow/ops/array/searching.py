"""Ops that find elements: the nonzero, distinct or missing ones, and places in a sorted row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel, check_indices
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.array.common import replaced, vector_input

no_gradient("Where")


@kernel("Where", shape=lambda s: (None, shapes.rank_of(s.shapes[0])), host=True)
def _where(k: Kernel, x: Array) -> Array:
    k.check(x.ndim > 0, "WhereOp: Unhandled input dimensions: 0. The condition must not be a scalar.")
    return np.argwhere(x)


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, ...]:
    """In order of appearance: where each key is first seen, each key's number, and the counts."""
    _, first, numbers, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True, equal_nan=False
    )
    order = np.argsort(first)
    return first[order], np.argsort(order)[numbers], counts[order]


def _unique_shape(s: ShapeQuery) -> list[Shape]:
    return [(None,), shapes.with_rank(s.shapes[0], 1), (None,)]


@kernel("Unique", "UniqueWithCounts", shape=_unique_shape, host=True)
def _unique(k: Kernel, x: Array) -> Sequence[Array]:
    first, numbers, counts = _distinct(x)
    return (x[first], numbers, counts)[: len(k.op.outputs)]


def _unique_slices_shape(s: ShapeQuery) -> list[Shape]:
    shape, axes = s.shapes[0], vector_input(s, 1)
    if axes == []:
        return _unique_shape(s)
    if axes is not None and len(axes) > 1:
        raise ValueError("axis must have at most one element")
    if shape is None or axes is None or axes[0] is None:
        return [shapes.unknown(shapes.rank_of(shape)), (None,), (None,)]
    axis = shapes.normalize_axis(axes[0], len(shape))
    return [replaced(shape, axis, None), (shape[axis],), (None,)]


@kernel("UniqueV2", "UniqueWithCountsV2", shape=_unique_slices_shape, host=True)
def _unique_slices(k: Kernel, x: Array, axes: Array) -> Sequence[Array]:
    axis = axes.item() if axes.size else 0
    seen: dict[Any, int] = {}
    keys = [seen.setdefault(tuple(np.ravel(part).tolist()), len(seen)) for part in np.moveaxis(x, axis, 0)]
    first, numbers, counts = _distinct(np.array(keys, int))
    return (x.take(first, axis), numbers, counts)[: len(k.op.outputs)]


def _list_diff_shape(s: ShapeQuery) -> Shape:
    for shape in s.shapes:
        shapes.with_rank(shape, 1)
    return (None,)


@kernel("ListDiff", shape=_list_diff_shape, host=True)
def _list_diff(k: Kernel, x: Array, y: Array) -> tuple[Array, ...]:
    kept = np.flatnonzero(~np.isin(x, y))
    return x[kept], kept


def _bound_shape(s: ShapeQuery) -> Shape:
    shapes.with_rank(s.shapes[0], 2)
    return shapes.with_rank(s.shapes[1], 2)


@kernel("LowerBound", "UpperBound", shape=_bound_shape)
def _bound(k: Kernel, rows: Array, values: Array) -> Array:
    """A binary search for all the values at once."""
    if len(rows) != len(values):
        raise ValueError(
            f"The leading sizes of both inputs must match, but are {len(rows)} and {len(values)}"
        )
    length = rows.shape[1]
    passed = k.xp.zeros(values.shape, int)
    for bit in reversed(range(length.bit_length())):
        further = passed + (1 << bit)
        last = k.xp.take_along_axis(rows, k.xp.minimum(further, length) - 1, 1)
        before = last < values if k.op.type == "LowerBound" else ~(values < last)
        passed = k.xp.where(before & (further <= length), further, passed)
    return passed


def _unravel_shape(s: ShapeQuery) -> Shape:
    indices, (rank,) = shapes.with_rank_at_most(s.shapes[0], 1), shapes.with_rank(s.shapes[1], 1)
    return None if indices is None else (rank, *indices)


@kernel("UnravelIndex", shape=_unravel_shape, static=("dims",))
def _unravel_index(k: Kernel, indices: Array, dims: Array) -> Array:
    check_indices(k, indices, int(dims.prod()))
    return k.xp.stack(k.xp.unravel_index(indices, dims.tolist()))
