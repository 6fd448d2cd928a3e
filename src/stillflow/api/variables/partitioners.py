"""How to cut a variable into parts. A partitioner gives the number of parts along each axis."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from stillflow.base import dtypes
from stillflow.base.dtypes import DType
from stillflow.base.tensor_shape import TensorShape

Partitioner: TypeAlias = Callable[[TensorShape, DType], list[int]]


def _along(axis: int, count_parts: Callable[[TensorShape, DType], int]) -> Partitioner:
    def partitioner(shape: TensorShape, dtype: DType) -> list[int]:
        shape = TensorShape(shape)
        if axis >= len(shape):
            raise ValueError(f"Can not partition variable along axis {axis} when shape is only {shape}")
        partitions = [1] * len(shape)
        partitions[axis] = min(count_parts(shape, dtype), int(shape[axis]))
        return partitions

    return partitioner


def _bytes_in(shape: TensorShape, dtype: DType, bytes_per_string: int) -> int:
    return math.prod(shape.as_list()) * (
        bytes_per_string if dtype.base_dtype is dtypes.string else dtype.size
    )


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    return _along(axis, lambda shape, dtype: num_shards)


def variable_axis_size_partitioner(
    max_shard_bytes: int, axis: int = 0, bytes_per_string_element: int = 16, max_shards: int | None = None
) -> Partitioner:
    if max_shard_bytes < 1 or bytes_per_string_element < 1:
        raise ValueError("Both max_shard_bytes and bytes_per_string_element must be positive.")
    if max_shards and max_shards < 1:
        raise ValueError("max_shards must be positive.")

    def count_parts(shape: TensorShape, dtype: DType) -> int:
        length = int(shape[axis])
        rows_per_part = max_shard_bytes * length // _bytes_in(shape, dtype, bytes_per_string_element)
        return min(math.ceil(length / max(rows_per_part, 1)), max_shards or length)

    return _along(axis, count_parts)


def min_max_variable_partitioner(
    max_partitions: int = 1,
    axis: int = 0,
    min_slice_size: int = 256 << 10,
    bytes_per_string_element: int = 16,
) -> Partitioner:
    def count_parts(shape: TensorShape, dtype: DType) -> int:
        wanted = math.ceil(_bytes_in(shape, dtype, bytes_per_string_element) / min_slice_size)
        return max(1, min(wanted, max_partitions))

    return _along(axis, count_parts)


def checked_partitions(partitioner: Any, shape: TensorShape, dtype: DType) -> list[int]:
    if not callable(partitioner):
        raise ValueError(f"Partitioner must be callable, but received: {partitioner!r}")
    if not shape.is_fully_defined():
        raise ValueError(
            f"Shape of a new partitioned variable must be fully defined, but instead was {shape}."
        )
    partitions = partitioner(shape=shape, dtype=dtype)
    if not isinstance(partitions, Sequence) or len(partitions) != len(shape):
        raise ValueError(
            f"Partitioner returned a partition list that does not match the Variable's rank: "
            f"{partitions} vs. {shape}"
        )
    if min(partitions) < 1:
        raise ValueError(f"Partitioner returned zero partitions for some axes: {partitions}")
    if sum(count > 1 for count in partitions) > 1:
        raise ValueError(
            f"Can only slice a variable along one dimension: shape: {shape}, partitioning: {partitions}"
        )
    if any(count > max(size, 1) for count, size in zip(partitions, shape.as_list())):
        raise ValueError(f"Cannot cut the shape {shape} into {partitions} parts: some would be empty.")
    return [int(count) for count in partitions]


def cut_axis(partitions: list[int]) -> int:
    return partitions.index(max(partitions))


def extents(shape: list[int], partitions: list[int]) -> Iterator[tuple[list[int], list[int]]]:
    """Each part's offset and shape. The first parts take one more row each if they do not go evenly."""
    axis = cut_axis(partitions)
    rows, spare = divmod(shape[axis], partitions[axis])
    for index in range(partitions[axis]):
        offset, sizes = [0] * len(shape), list(shape)
        offset[axis], sizes[axis] = index * rows + min(index, spare), rows + (index < spare)
        yield offset, sizes
