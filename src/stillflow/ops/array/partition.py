"""Dealing slices out to several arrays, and stitching them together again."""

import math
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.basics import shape_of, size_of
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel, check_indices
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.array.common import after_prefix, blank, joined, reshape_like


@kernel("DynamicPartition", shape=lambda s: joined((None,), after_prefix(*s.shapes)), host=True)
def _partition(k: Kernel, data: Array, partitions: Array) -> list[Array]:
    count = k.attrs["num_partitions"]
    check_indices(k, partitions, count, "partitions")
    return [data[partitions == number] for number in range(count)]


@gradient("DynamicPartition")
def _partition_gradient(op: Operation, *grads: Any) -> tuple[Any, ...]:
    data, partitions = op.inputs
    positions = raw.Reshape(raw.Range(0, size_of(partitions), 1), shape_of(partitions))
    dealt = raw.DynamicPartition(positions, partitions, num_partitions=len(grads))
    return reshape_like(raw.DynamicStitch(dealt, list(grads)), data), None


def _row_count(indices: Any) -> int:
    return max(int(part.max(initial=-1)) for part in indices) + 1


def _stitch_shape(s: ShapeQuery) -> Shape:
    count = s.attrs["N"]
    row = shapes.merge(*map(after_prefix, s.shapes[count:], s.shapes[:count]))
    indices = [s.value(index) for index in range(count)]
    return joined((None if any(part is None for part in indices) else _row_count(indices),), row)


@kernel("DynamicStitch", "ParallelDynamicStitch", shape=_stitch_shape, static=("indices",))
def _stitch(k: Kernel, *inputs: Array) -> Array:
    indices, data = inputs[: k.attrs["N"]], inputs[k.attrs["N"] :]
    count, row = _row_count(indices), data[0].shape[indices[0].ndim :]
    targets = np.concatenate([part.ravel() for part in indices])
    if (targets < 0).any():
        raise ValueError(f"Index {targets.min()} is out of range")
    # Each row comes from the last slice that names it, or else from a blank one at the end.
    sources = np.full(count, len(targets))
    sources[targets] = np.arange(len(targets))
    rows = [part.reshape(math.prod(at.shape), *row) for part, at in zip(data, indices)]
    return k.xp.take(k.xp.concatenate([*rows, blank(k, (1, *row), data[0].dtype)]), sources, 0)


@gradient("DynamicStitch", "ParallelDynamicStitch")
def _stitch_gradient(op: Operation, grad: Any) -> list[Any]:
    indices, dense = op.inputs[: op.attrs["N"]], raw.Identity(grad)
    return [None] * len(indices) + [raw.GatherV2(dense, part, 0) for part in indices]
