"""Moving the elements of sparse tensors: sorting, reshaping, joining, cutting and filling rows."""

import math
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.basics import size_of
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Kernel, check_indices
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.sparse.coordinates import flat_positions, sorting_order, values_at
from stillflow.ops.sparse.part_shapes import count_and_rank, part_shapes

no_gradient("SparseConcat")


def _same_count(s: ShapeQuery) -> list[Shape]:
    count, rank = count_and_rank(s)
    return part_shapes(rank, count)


def _same_rank(s: ShapeQuery) -> list[Shape]:
    return part_shapes(count_and_rank(s)[1])


@kernel("SparseReorder", shape=_same_count, host=True)
def _reorder(k: Kernel, indices: np.ndarray, values: np.ndarray, sizes: Any) -> list[np.ndarray]:
    order = sorting_order(indices)
    return [indices[order], values[order]]


@gradient("SparseReorder")
def _reorder_gradient(op: Operation, _: Any, grad: Any) -> list[Tensor | None]:
    indices, values, sizes = op.inputs
    _, order = raw.SparseReorder(indices, raw.Range(0, size_of(values), 1), sizes)
    return [None, raw.GatherV2(grad, raw.InvertPermutation(order), 0), None]


def completed_shape(sizes: list[int], wanted: list[int]) -> list[int]:
    """`wanted`, with its -1 worked out so that it holds as many elements as `sizes`."""
    total, given = math.prod(sizes), math.prod(size for size in wanted if size != -1)
    if wanted.count(-1) > 1 or min(wanted, default=0) < -1:
        raise ValueError(f"At most one dimension can be set to -1, and none below it. Found {wanted}")
    result = [total // max(given, 1) if size == -1 else size for size in wanted]
    if math.prod(result) != total:
        raise ValueError(f"Cannot reshape a tensor with {total} elements to shape {wanted}")
    return result


def _reshaped_shapes(s: ShapeQuery) -> list[Shape]:
    (count, _), (rank,) = shapes.with_rank(s.shapes[0], 2), shapes.with_rank(s.shapes[2], 1)
    return [(count, rank), (rank,)]


@kernel("SparseReshape", shape=_reshaped_shapes, host=True)
def _reshape(k: Kernel, indices: np.ndarray, sizes: np.ndarray, wanted: np.ndarray) -> list[np.ndarray]:
    new_sizes = completed_shape(sizes.tolist(), wanted.tolist())
    moved = np.empty((len(indices), len(new_sizes)), np.int64)
    rest = flat_positions(indices, sizes.tolist())
    for axis in reversed(range(len(new_sizes))):
        rest, moved[:, axis] = np.divmod(rest, new_sizes[axis]) if axis else (rest, rest)
    return [moved, np.array(new_sizes, np.int64)]


def _joined_shapes(s: ShapeQuery) -> list[Shape]:
    counts, ranks = zip(*(count_and_rank(s, first, s.attrs["N"]) for first in range(s.attrs["N"])))
    return part_shapes(shapes.merge_dims(*ranks), shapes.add_dims(*counts))


@kernel("SparseConcat", shape=_joined_shapes, host=True)
def _concat(k: Kernel, *inputs: np.ndarray) -> list[np.ndarray]:
    count = k.attrs["N"]
    sizes = np.stack(inputs[2 * count :])
    is_axis = np.arange(sizes.shape[1]) == shapes.normalize_axis(k.attrs["concat_dim"], sizes.shape[1])
    k.check((sizes == sizes[0]) | is_axis, f"Input shapes must match off the joined axis: {sizes.tolist()}")
    offsets = (np.cumsum(sizes, axis=0) - sizes) * is_axis
    indices = np.concatenate([part + offset for part, offset in zip(inputs[:count], offsets)])
    return [*_reorder(k, indices, np.concatenate(inputs[count : 2 * count]), None), sizes[-1] + offsets[-1]]


@kernel("SparseSlice", shape=_same_rank, host=True)
def _slice(k: Kernel, indices: Any, values: Any, sizes: Any, start: Any, extent: Any) -> list[np.ndarray]:
    shapes.merge(sizes.shape, start.shape, extent.shape)
    kept = ((indices >= start) & (indices - start < extent)).all(axis=1)
    return [indices[kept] - start, values[kept], np.clip(sizes - start, 0, extent)]


@kernel("SparseSliceGrad", shape=lambda s: shapes.with_rank(s.shapes[1], 2)[:1], host=True)
def _slice_backward(k: Kernel, grad: Any, indices: Any, start: Any, kept: Any) -> np.ndarray:
    return values_at(indices, kept + start, grad)


@gradient("SparseSlice")
def _slice_gradient(op: Operation, *grads: Any) -> list[Tensor | None]:
    return [None, raw.SparseSliceGrad(grads[1], op.inputs[0], op.inputs[3], op.outputs[0]), None, None, None]


def _split_shapes(s: ShapeQuery) -> list[Shape]:
    return [shape for shape in part_shapes(count_and_rank(s, 1)[1]) for _ in range(s.attrs["num_split"])]


@kernel("SparseSplit", shape=_split_shapes, host=True)
def _split(k: Kernel, axis: Any, indices: Any, values: Any, sizes: Any) -> list[np.ndarray]:
    count, axis = k.attrs["num_split"], shapes.normalize_axis(int(axis), len(sizes))
    k.check(count <= sizes[axis], f"num_split should be between 1 and the axis's size, {sizes[axis]}")
    pieces, start, extent = [], np.zeros_like(sizes), sizes.copy()
    for number in range(count):
        extent[axis] = sizes[axis] // count + (number < sizes[axis] % count)
        pieces.append(_slice(k, indices, values, sizes, start, extent))
        start[axis] += extent[axis]
    return [part for parts in zip(*pieces) for part in parts]


def _filled_shapes(s: ShapeQuery) -> list[Shape]:
    count, rank = count_and_rank(s)
    shapes.with_rank(s.shapes[3], 0)
    height = (s.elements(2) or [None])[0]
    return [*part_shapes(rank)[:2], (None if height == -1 else height,), (count,)]


@kernel("SparseFillEmptyRows", shape=_filled_shapes, host=True)
def _fill_empty_rows(k: Kernel, indices: Any, values: Any, sizes: Any, default: Any) -> list[np.ndarray]:
    check_indices(k, indices[:, 0], sizes[0], "The rows of indices")
    is_empty = np.bincount(indices[:, 0], minlength=sizes[0]) == 0
    added = np.zeros((is_empty.sum(), len(sizes)), np.int64)
    added[:, 0] = np.flatnonzero(is_empty)
    joined = np.concatenate([indices, added])
    order = np.argsort(joined[:, 0], kind="stable")
    filled = np.concatenate([values, np.broadcast_to(default, len(added))])
    return [joined[order], filled[order], is_empty, np.argsort(order)[: len(indices)]]


@kernel("SparseFillEmptyRowsGrad", shape=lambda s: [shapes.with_rank(s.shapes[0], 1), ()], host=True)
def _fill_backward(k: Kernel, places: np.ndarray, grad: np.ndarray) -> list[np.ndarray]:
    check_indices(k, places, len(grad), "reverse_index_map")
    return [grad[places], np.delete(grad, places).sum()]


@gradient("SparseFillEmptyRows")
def _fill_gradient(op: Operation, *grads: Any) -> list[Tensor | None]:
    for_values, for_default = raw.SparseFillEmptyRowsGrad(op.outputs[3], grads[1])
    return [None, for_values, None, for_default]
