"""The private helpers of `array_ops`, `math_ops` and their neighbours, which custom gradients use."""

from typing import Any

from stillflow.api.array.creation import ones_like, zeros_like
from stillflow.api.array.searching import setdiff1d
from stillflow.api.array.shape import rank, shape, size
from stillflow.api.gradients import gradients
from stillflow.base import dtypes
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def shape_internal(
    input: Any, name: str | None = None, optimize: bool = True, out_type: Any = dtypes.int32
) -> Tensor:
    """Without `optimize` it is read at run time, even if the graph knows it."""
    is_dense = not hasattr(input, "dense_shape")
    if is_dense and not optimize:
        return raw.Shape(input, out_type=out_type, name=name)
    return shape(input, name, out_type)


def size_internal(
    input: Any, name: str | None = None, optimize: bool = True, out_type: Any = dtypes.int32
) -> Tensor:
    is_dense = not hasattr(input, "dense_shape")
    if is_dense and not optimize:
        return raw.Size(input, out_type=out_type, name=name)
    return size(input, name, out_type)


def rank_internal(input: Any, name: str | None = None, optimize: bool = True) -> Tensor:
    is_dense = not hasattr(input, "dense_shape")
    return raw.Rank(input, name=name) if is_dense and not optimize else rank(input, name)


def zeros_like_impl(tensor: Any, dtype: Any, name: str | None, optimize: bool = True) -> Tensor:
    return zeros_like(tensor, dtype, name, optimize)


def ones_like_impl(tensor: Any, dtype: Any, name: str | None, optimize: bool = True) -> Tensor:
    return ones_like(tensor, dtype, name, optimize)


def get_positive_axis(axis: int, ndims: int | None) -> int:
    if not isinstance(axis, int):
        raise TypeError(f"axis must be an int; got {type(axis).__name__}")
    if ndims is None and axis < 0:
        raise ValueError("axis may only be negative if ndims is statically known.")
    if ndims is not None and not -ndims <= axis < ndims:
        raise ValueError(f"axis={axis} out of bounds: expected {-ndims}<=axis<{ndims}")
    return axis if ndims is None else axis % ndims


def reduced_shape(input_shape: Any, axes: Any) -> Tensor:
    """The shape after a reduction that keeps its axes."""
    sizes = raw.Cast(convert_to_tensor(input_shape), DstT=dtypes.int32)
    count = size(sizes)
    reduced = raw.Reshape(raw.Cast(convert_to_tensor(axes), DstT=dtypes.int32) % count, [-1, 1])
    is_reduced = raw.Any(raw.Equal(reduced, raw.Range(0, count, 1)), 0)
    return raw.Select(is_reduced, ones_like(sizes), sizes)


def safe_shape_div(x: Any, y: Any) -> Tensor:
    return x // raw.Maximum(y, 1)


def sum_rows(x: Any) -> Tensor:
    return raw.Sum(x, 1)


def get_noise_shape(x: Tensor, noise_shape: Any) -> Any:
    """A size that `noise_shape` leaves open is that of `x`."""
    if noise_shape is None:
        return shape(x)
    if isinstance(noise_shape, Tensor) or x.static_shape is None or len(noise_shape) != len(x.static_shape):
        return noise_shape
    return [own if given is None else given for given, own in zip(noise_shape, x.static_shape)]


def hessian_vector_product(ys: Any, xs: list[Any], v: list[Any]) -> list[Any]:
    if len(v) != len(xs):
        raise ValueError("xs and v must have the same length.")
    pairs = zip(gradients(ys, xs), v)
    products = [convert_to_tensor(grad) * raw.StopGradient(x) for grad, x in pairs if grad is not None]
    return gradients(products, xs)


def listdiff(x: Any, y: Any, out_idx: Any = None, name: str | None = None) -> Any:
    return setdiff1d(x, y, out_idx or dtypes.int32, name)


def is_variable_initialized(ref: Any, name: str | None = None) -> Tensor:
    return (
        ref.is_initialized(name)
        if hasattr(ref, "is_initialized")
        else raw.IsVariableInitialized(ref, name=name)
    )
