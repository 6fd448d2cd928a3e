"""Sets, which lie along the last axis of a dense or sparse tensor."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Dim, Shape
from stillflow.graph.kernel import Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.sparse.coordinates import check_bounds, check_order, grouped, spread
from stillflow.ops.sparse.part_shapes import count_and_rank, dense_shape, part_shapes

_TYPES = ("DenseToDenseSetOperation", "DenseToSparseSetOperation", "SparseToSparseSetOperation")
_MEMBERSHIP: dict[str, Callable[[Any, Any], Any]] = {
    "a-b": lambda a, b: a & ~b,
    "b-a": lambda a, b: b & ~a,
    "intersection": np.logical_and,
    "union": np.logical_or,
}
no_gradient("SetSize", *_TYPES)


def _operands(op_type: str) -> list[slice]:
    """Which inputs make up each of the two."""
    middle = 1 if op_type.startswith("Dense") else 3
    return [slice(0, middle), slice(middle, None)]


def _members(k: Kernel, *parts: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """The coordinates of each member's set, the members, and the shape of the sets."""
    if len(parts) == 1:
        parts = np.argwhere(np.ones(parts[0].shape, bool)), parts[0].ravel(), np.array(parts[0].shape)
    indices, values, sizes = parts
    k.check(len(sizes) >= 2, f"Invalid rank {len(sizes)}: sets lie along the last of at least two axes.")
    check_bounds(k, indices[:, :-1], sizes[:-1].tolist())
    if k.attrs["validate_indices"]:
        check_bounds(k, indices, sizes.tolist())
        check_order(k, indices)
    return indices[:, :-1], values, sizes[:-1].tolist()


def _result_shapes(s: ShapeQuery) -> list[Shape]:
    ranks: list[Dim] = []
    for operand in _operands(s.op.type):
        given = s.shapes[operand]
        is_dense = len(given) == 1
        ranks.append(shapes.rank_of(given[0]) if is_dense else count_and_rank(s, operand.start)[1])
    shapes.with_rank_at_least(shapes.unknown(rank := shapes.merge_dims(*ranks)), 2)
    if len(s.shapes) == 2:
        shapes.merge(*(shape and shape[:-1] for shape in s.shapes))
    return part_shapes(rank)


@kernel(*_TYPES, shape=_result_shapes, host=True)
def _combine(k: Kernel, *inputs: np.ndarray) -> list[np.ndarray]:
    sets, members, sizes = zip(*(_members(k, *inputs[operand]) for operand in _operands(k.op.type)))
    k.check(sizes[0] == sizes[1], f"Mismatched shapes {sizes[0]} vs {sizes[1]}, leaving out the last axis.")
    distinct, codes = np.unique(np.concatenate(members), return_inverse=True)
    keys = [np.column_stack(pair) for pair in zip(sets, np.split(codes, [len(members[0])]))]
    indices, places = grouped(np.concatenate(keys))
    flags = [spread(len(indices), own, True) for own in np.split(places, [len(keys[0])])]
    indices = indices[_MEMBERSHIP[k.attrs["set_operation"]](*flags)]
    values, (_, owners) = distinct[indices[:, -1]], grouped(indices[:, :-1])
    indices[:, -1] = np.arange(len(owners)) - owners.searchsorted(owners)
    return [indices, values, np.array([*sizes[0], indices[:, -1].max(initial=-1) + 1])]


def _size_shape(s: ShapeQuery) -> Shape:
    count_and_rank(s)
    return (sizes := dense_shape(s, 2)) and sizes[:-1]


@kernel("SetSize", shape=_size_shape, host=True)
def _size(k: Kernel, *parts: np.ndarray) -> np.ndarray:
    sets, members, sizes = _members(k, *parts)
    distinct, _ = grouped(np.column_stack([sets, np.unique(members, return_inverse=True)[1]]))
    return k.scatter(np.zeros(sizes, np.int32), tuple(distinct[:, :-1].T), 1, "add")
