"""Ops that rank the elements along the last axis."""

from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.basics import cast, shape_of, size_of
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.nn.numerics import as_rows, widened


def _count(s: ShapeQuery, name: str) -> int | None:
    """The scalar second input, if it is known."""
    shapes.with_rank(s.shapes[1], 0)
    value = s.value(1)
    if value is not None and value < 0:
        raise ValueError(f"Need {name} >= 0, got {value}")
    return None if value is None else int(value)


def _top_k_shape(s: ShapeQuery) -> Shape:
    count = s.attrs["k"] if s.op.type == "TopK" else _count(s, "k")
    shape = shapes.with_rank_at_least(s.shapes[0], 1)
    if shape is None:
        return None
    if count is not None and shape[-1] is not None and shape[-1] < count:
        raise ValueError(f"input must have last dimension >= k = {count} but is {shape[-1]}")
    return shape[:-1] + (count,)


def _top_columns(rows: np.ndarray, count: int) -> np.ndarray:
    """Largest first, and the lower index first among equals. Only the candidates are sorted."""
    threshold = np.partition(rows, -count, axis=1)[:, -count, None]
    row, column = np.nonzero(~(rows < threshold))
    ranked = column[np.lexsort((-column, rows[row, column], -row))[::-1]]
    starts = np.searchsorted(row, np.arange(len(rows)))
    return ranked[starts[:, None] + np.arange(count)]


@kernel("TopK", "TopKV2", shape=_top_k_shape, static=["k"])
def _top_k(k: Kernel, x: Array, given_count: Array = None) -> Any:
    count = int(k.attrs["k"] if given_count is None else given_count)
    shape = x.shape[:-1] + (count,)
    if 0 in shape:
        return np.zeros(shape, x.dtype), np.zeros(shape, np.int32)
    if k.traced:
        return k.lax.top_k(x, count)
    indices = _top_columns(as_rows(widened(x)), count).reshape(shape)
    return np.take_along_axis(x, indices, axis=-1), indices


@gradient("TopK", "TopKV2")
def _top_k_gradient(op: Operation, grad: Tensor, _: Any) -> list[Tensor | None]:
    shape, size = shape_of(op.inputs[0]), size_of(op.inputs[0])
    row_starts = raw.Reshape(raw.Range(0, size, 1), shape)[..., :1]
    dense = raw.UnsortedSegmentSum(grad, row_starts + op.outputs[1], size)
    return [raw.Reshape(dense, shape), None][: len(op.inputs)]


def _in_top_k_shape(s: ShapeQuery) -> Shape:
    if s.op.type == "InTopKV2":
        shapes.with_rank(s.shapes[2], 0)
    return shapes.merge(shapes.with_rank(s.shapes[0], 2)[:1], shapes.with_rank(s.shapes[1], 1))


@kernel("InTopK", "InTopKV2", shape=_in_top_k_shape)
def _in_top_k(k: Kernel, predictions: Array, targets: Array, given_count: Array = None) -> Array:
    """False for a target out of range, and for a row that is not all finite."""
    count = k.attrs["k"] if given_count is None else given_count
    is_target = targets[:, None] == k.xp.arange(predictions.shape[1])[None]
    score = k.xp.where(is_target, predictions, 0).sum(axis=1, keepdims=True)
    decidable = is_target.any(axis=1) & k.xp.isfinite(predictions).all(axis=1)
    return decidable & ((predictions > score).sum(axis=1) < count)


no_gradient("InTopK", "InTopKV2")


def _nth_element_shape(s: ShapeQuery) -> Shape:
    position = _count(s, "n")
    shape = shapes.with_rank_at_least(s.shapes[0], 1)
    if shape is None:
        return None
    if position is not None and shape[-1] is not None and shape[-1] <= position:
        raise ValueError(f"Input must have last dimension > n = {position} but is {shape[-1]}")
    return shape[:-1]


@kernel("NthElement", shape=_nth_element_shape, static=["n"])
def _nth_element(k: Kernel, x: Array, n: Array) -> Array:
    position = x.shape[-1] - 1 - int(n) if k.attrs["reverse"] else int(n)
    ordered = k.xp.sort(x) if k.traced else np.partition(widened(x), position)
    return ordered[..., position]


@gradient("NthElement")
def _nth_element_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    chosen = cast(raw.Equal(op.inputs[0], raw.ExpandDims(op.outputs[0], -1)), grad.dtype)
    return [chosen / raw.Sum(chosen, -1, keep_dims=True) * raw.ExpandDims(grad, -1), None]
