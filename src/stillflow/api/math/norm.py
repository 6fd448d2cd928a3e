"""Vector and matrix norms."""

import math
import numbers
from typing import Any

from stillflow.api.math.casts import cast
from stillflow.api.math.complex_numbers import conj
from stillflow.api.math.elementwise import abs_
from stillflow.api.math.reductions import reduce_max, reduce_sum
from stillflow.base.arguments import renamed
from stillflow.graph.basics import rank_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def _euclidean(x: Tensor, axes: tuple[int, ...] | None) -> Tensor:
    return raw.Sqrt(reduce_sum(x * conj(x), axes, keepdims=True))


def _spectral_norm(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    rank = rank_of(x)
    pair = convert_to_tensor(axes) % rank
    order = raw.ConcatV2([raw.ListDiff(raw.Range(0, rank, 1), pair)[0], pair], 0)
    order.set_shape([x.shape.ndims])
    largest = raw.Svd(raw.Transpose(x, order), compute_uv=False)[0][..., :1, None]
    return raw.Transpose(largest, raw.InvertPermutation(order))


def _matrix_norm(x: Tensor, order: Any, axes: tuple[int, ...]) -> Tensor:
    if order in ("euclidean", "fro"):
        return _euclidean(x, axes)
    if order == 2:
        return _spectral_norm(x, axes)
    if order not in (1, math.inf):
        raise ValueError(f"'ord' must be a supported matrix norm (euclidean, fro, 1, 2 or inf), got {order}")
    summed, compared = axes if order == 1 else axes[::-1]
    return reduce_max(reduce_sum(abs_(x), summed, keepdims=True), compared, keepdims=True)


def _vector_norm(x: Tensor, order: Any, axes: tuple[int, ...] | None) -> Tensor:
    if order in ("euclidean", 2):
        return _euclidean(x, axes)
    if not isinstance(order, numbers.Real) or order <= 0:
        raise ValueError(f"'ord' must be a supported vector norm, got {order}")
    if order in (1, math.inf):
        return (reduce_sum if order == 1 else reduce_max)(abs_(x), axes, keepdims=True)
    return raw.Pow(reduce_sum(raw.Pow(abs_(x), order), axes, keepdims=True), 1 / order)


def _norm_axes(axis: Any) -> tuple[int, ...] | None:
    if axis is None:
        return None
    axes = tuple(axis) if isinstance(axis, (tuple, list)) else (axis,)
    if (
        not all(isinstance(each, numbers.Integral) for each in axes)
        or not 1 <= len(set(axes)) == len(axes) <= 2
    ):
        raise ValueError(f"'axis' must be None, an integer, or a tuple of 2 unique integers, not {axis!r}")
    return axes


def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    keepdims, axes = renamed("keepdims", keepdims, "keep_dims", keep_dims), _norm_axes(axis)
    with name_scope(name, "norm", [tensor]):
        x = convert_to_tensor(tensor)
        result = _matrix_norm(x, ord, axes) if axes and len(axes) == 2 else _vector_norm(x, ord, axes)
        return result if keepdims else raw.Squeeze(result, squeeze_dims=axes)


def normalize(
    tensor: Any, ord: Any = "euclidean", axis: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "normalize", [tensor]):
        x = convert_to_tensor(tensor)
        length = cast(norm(x, ord, axis, keepdims=True), x.dtype)
        return x / length, length
