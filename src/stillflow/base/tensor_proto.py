"""Arrays to TensorProto messages and back."""

import math
from typing import Any

import numpy as np

from stillflow.base import dtypes, protos
from stillflow.base.arrays import pad_to_shape, shaped_array
from stillflow.base.dtypes import DType
from stillflow.base.named import named
from stillflow.base.tensor_shape import shape_proto

# A damaged shape must not decide how much is allocated.
_MOST_PADDING = 1 << 26
# The repeated field of each type, and the NumPy type whose bits that field holds.
_FIELDS: dict[DType, tuple[str, Any]] = {
    dtypes.float16: ("half_val", np.uint16),
    dtypes.bfloat16: ("half_val", np.uint16),
    dtypes.float32: ("float_val", np.float32),
    dtypes.float64: ("double_val", np.float64),
    dtypes.complex64: ("scomplex_val", np.float32),
    dtypes.complex128: ("dcomplex_val", np.float64),
    dtypes.int64: ("int64_val", np.int64),
    dtypes.uint32: ("uint32_val", np.uint32),
    dtypes.uint64: ("uint64_val", np.uint64),
    dtypes.bool: ("bool_val", np.bool_),
    dtypes.string: ("string_val", object),
}


def _field(dtype: DType) -> tuple[str, Any]:
    if not dtype.is_numpy_compatible:
        raise TypeError(f"Unsupported tensor type: {dtype.name}")
    return _FIELDS.get(dtype, ("int_val", dtype.numpy[0] if dtype.is_quantized else dtype.numpy))


def to_proto(array: np.ndarray) -> Any:
    dtype = dtypes.as_dtype(array.dtype)
    proto = protos.TensorProto(dtype=dtype.as_datatype_enum, tensor_shape=shape_proto(array.shape))
    is_one_value = array.size and not any(array.strides)
    flat = np.array(array.flat[:1]) if is_one_value else array.ravel()
    field, storage = _field(dtype)
    if flat.size > 1 and field in ("float_val", "double_val", "int_val", "int64_val"):
        proto.tensor_content = flat.tobytes()
    else:
        getattr(proto, field).extend((flat if dtype is dtypes.string else flat.view(storage)).tolist())
    return proto


def make_tensor_proto(
    values: Any,
    dtype: Any = None,
    shape: Any = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> Any:
    if isinstance(values, protos.TensorProto):
        return values
    if allow_broadcast and verify_shape:
        raise ValueError("allow_broadcast and verify_shape are not both allowed.")
    array = shaped_array(values, dtype, shape, verify_shape)
    if allow_broadcast and np.size(values) not in (1, array.size):
        raise TypeError(f"Expected Tensor's shape: {array.shape}, got {np.shape(values)}.")
    return to_proto(array)


def checked_padding(proto: Any, so_far: int = 0) -> int:
    """`so_far`, plus the elements that `proto` fills with its last value. A lone value takes no memory."""
    dtype = dtypes.as_dtype(proto.dtype).base_dtype
    stored = len(getattr(proto, _field(dtype)[0])) // (2 if dtype.is_complex else 1)
    size = math.prod(dim.size for dim in proto.tensor_shape.dim)
    if stored > 1 and (so_far := so_far + max(size - stored, 0)) > _MOST_PADDING:
        raise ValueError(f"its tensor claims {size} elements but holds {stored}")
    return so_far


def from_proto(proto: Any) -> np.ndarray:
    """The array in `proto`, possibly read-only; a repeated value takes no memory."""
    dtype = dtypes.as_dtype(proto.dtype).base_dtype
    shape = tuple(dim.size for dim in proto.tensor_shape.dim)
    if min(shape, default=0) < 0:
        raise ValueError(f"A tensor cannot have the shape {list(shape)}")
    field, storage = _field(dtype)
    if content := proto.tensor_content:
        return np.frombuffer(content, dtype.numpy).reshape(shape)
    checked_padding(proto)
    stored = getattr(proto, field)
    if dtype is dtypes.string:
        return pad_to_shape(np.fromiter(stored, object, len(stored)), shape)
    wide = np.int64 if field in ("int_val", "half_val") else storage
    return pad_to_shape(np.fromiter(stored, wide, len(stored)).astype(storage).view(dtype.numpy), shape)


@named("MakeNdarray")
def make_ndarray(tensor: Any) -> np.ndarray:
    return np.array(from_proto(tensor))
