"""Moving blocks of space into the batch or the channels, and back."""

from typing import Any

import numpy as np

from stillflow.api.array.creation import zeros
from stillflow.api.array.joining import stack
from stillflow.base import dtypes, shapes
from stillflow.base.arguments import renamed
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_value
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def space_to_batch_nd(input: Any, block_shape: Any, paddings: Any, name: str | None = None) -> Tensor:
    return raw.SpaceToBatchND(input, block_shape, paddings, name=name)


def batch_to_space_nd(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    return raw.BatchToSpaceND(input, block_shape, crops, name=name)


def _of_images(move: Any, images: Any, block_size: int, borders: Any, name: str | None) -> Tensor:
    result = move(images, np.array([block_size, block_size], np.int64), borders, name)
    result.set_shape([None] * 4)
    return result


def space_to_batch(
    input: Any, paddings: Any, block_size: Any = None, name: str | None = None, block_shape: Any = None
) -> Tensor:
    block_size = renamed("block_shape", block_shape, "block_size", block_size)
    return _of_images(space_to_batch_nd, input, block_size, paddings, name)


def batch_to_space(
    input: Any, crops: Any, block_size: Any, name: str | None = None, block_shape: Any = None
) -> Tensor:
    block_size = renamed("block_shape", block_shape, "block_size", block_size)
    return _of_images(batch_to_space_nd, input, block_size, crops, name)


def space_to_depth(input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    return raw.SpaceToDepth(input, block_size=block_size, data_format=data_format, name=name)


def depth_to_space(input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    return raw.DepthToSpace(input, block_size=block_size, data_format=data_format, name=name)


def required_space_to_batch_paddings(
    input_shape: Any, block_shape: Any, base_paddings: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Paddings that make `block_shape` divide `input_shape`, and the crops that remove what they add."""
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, block_shape]):
        sizes = convert_to_tensor(input_shape, dtypes.int32, "input_shape")
        block = convert_to_tensor(block_shape, dtypes.int32, "block_shape")
        (rank,) = shapes.with_rank(block.static_shape, 1)
        if rank is None:
            raise ValueError("The length of block_shape must be known.")
        if rank == 0:
            return zeros([0, 2], dtypes.int32), zeros([0, 2], dtypes.int32)
        sizes.shape.assert_is_compatible_with([rank])
        if base_paddings is None:
            base = zeros([rank, 2], dtypes.int32)
        else:
            base = convert_to_tensor(base_paddings, dtypes.int32, "base_paddings")
            base.shape.assert_is_compatible_with([rank, 2])
        known = [constant_value(tensor) for tensor in (sizes, block, base)]
        given: Any = (sizes, block, base) if any(value is None for value in known) else known
        return _paddings_and_crops(rank, *given)


def _paddings_and_crops(rank: int, sizes: Any, block: Any, base: Any) -> tuple[Tensor, Tensor]:
    before, after = base[:, 0], base[:, 1]
    extra = (block - (sizes + before + after) % block) % block
    after = after + extra
    paddings = stack([[before[axis], after[axis]] for axis in range(rank)], name="paddings")
    return paddings, stack([[0, extra[axis]] for axis in range(rank)], name="crops")
