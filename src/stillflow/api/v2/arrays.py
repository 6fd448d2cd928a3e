"""Version 2's functions that make and rearrange tensors."""

import math
from typing import Any

from stillflow.api.array import blocks, creation, masks, ordering, padding
from stillflow.api.array import gather as gathering
from stillflow.api.array import shape as shaping
from stillflow.base import dtypes
from stillflow.base.arrays import as_array
from stillflow.graph import convert
from stillflow.graph.tensor import Tensor, TensorLike


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = "Const") -> Tensor:
    """One value fills any shape. Version 1 also fills out a short list, with its last item."""
    if shape is not None and not convert.is_tensor(value):
        given, sizes = as_array(value, dtype), tuple(int(size) for size in shape)
        if given.size not in (1, math.prod(sizes)):
            raise TypeError(f"Expected Tensor's shape: {sizes}, got {given.shape}.")
    return convert.constant(value, dtype, shape, name)


def convert_to_tensor(
    value: TensorLike, dtype: Any = None, dtype_hint: Any = None, name: str | None = None
) -> Tensor:
    return convert.convert_to_tensor(value, dtype, name, dtype_hint=dtype_hint)


def zeros_like(input: TensorLike, dtype: Any = None, name: str | None = None) -> Tensor:
    return creation.zeros_like(input, dtype, name)


def ones_like(input: TensorLike, dtype: Any = None, name: str | None = None) -> Tensor:
    return creation.ones_like(input, dtype, name)


def shape(input: TensorLike, out_type: Any = dtypes.int32, name: str | None = None) -> Tensor:
    return shaping.shape(input, name, out_type)


def size(input: TensorLike, out_type: Any = dtypes.int32, name: str | None = None) -> Tensor:
    return shaping.size(input, name, out_type)


def expand_dims(input: TensorLike, axis: Any, name: str | None = None) -> Tensor:
    return shaping.expand_dims(input, axis, name)


def squeeze(input: TensorLike, axis: Any = None, name: str | None = None) -> Tensor:
    return shaping.squeeze(input, axis, name)


def transpose(a: TensorLike, perm: Any = None, conjugate: bool = False, name: str = "transpose") -> Tensor:
    return ordering.transpose(a, perm, name, conjugate)


def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
) -> Tensor:
    return ordering.reverse_sequence(input, seq_lengths, seq_axis, batch_axis, name)


def pad(
    tensor: TensorLike,
    paddings: TensorLike,
    mode: str = "CONSTANT",
    constant_values: TensorLike = 0,
    name: str | None = None,
) -> Tensor:
    return padding.pad(tensor, paddings, mode, name, constant_values)


def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    return gathering.gather(params, indices, validate_indices, name, axis, batch_dims)


def gather_nd(
    params: TensorLike, indices: TensorLike, batch_dims: int = 0, name: str | None = None
) -> Tensor:
    return gathering.gather_nd(params, indices, name, batch_dims)


def boolean_mask(
    tensor: TensorLike, mask: TensorLike, axis: Any = None, name: str = "boolean_mask"
) -> Tensor:
    return masks.boolean_mask(tensor, mask, name, axis)


def space_to_batch(input: TensorLike, block_shape: Any, paddings: Any, name: str | None = None) -> Tensor:
    return blocks.space_to_batch_nd(input, block_shape, paddings, name)


def batch_to_space(input: TensorLike, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    sizes = [block_shape] * 2 if isinstance(block_shape, int) else block_shape
    return blocks.batch_to_space_nd(input, sizes, crops, name)


def space_to_depth(
    input: TensorLike, block_size: int, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    return blocks.space_to_depth(input, block_size, name, data_format)


def depth_to_space(
    input: TensorLike, block_size: int, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    return blocks.depth_to_space(input, block_size, name, data_format)
