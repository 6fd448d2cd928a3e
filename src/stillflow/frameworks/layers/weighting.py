"""Lining up targets, predictions and sample weights."""

from typing import Any

from stillflow.api.array.creation import ones
from stillflow.api.array.joining import concat
from stillflow.api.array.shape import rank, reshape, shape, squeeze
from stillflow.api.math.casts import cast
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def _without_spare_axis(x: Tensor, other: Tensor) -> Tensor:
    if x.shape.ndims == 0:
        return x
    if x.shape.ndims is not None and other.shape.ndims is not None:
        if x.shape.ndims != other.shape.ndims + 1 or x.shape[-1].value not in (1, None):
            return x
        if x.shape[-1].value == 1:
            return squeeze(x, [-1])
    sizes = shape(x)
    is_spare = raw.Equal(rank(x), rank(other) + 1) & raw.Equal(raw.Prod(sizes[-1:], 0), 1)
    return reshape(x, sizes[: rank(x) - cast(is_spare, "int32")])


def aligned(first: Any, second: Any) -> tuple[Tensor, Tensor]:
    """The two, less a last axis of size 1 that only one of them has."""
    first, second = convert_to_tensor(first), convert_to_tensor(second)
    return _without_spare_axis(first, second), _without_spare_axis(second, first)


def _with_rank_of(x: Tensor, other: Tensor) -> Tensor:
    """With axes of size 1 at its end, if it has fewer than `other`."""
    if 0 in (x.shape.ndims, other.shape.ndims):
        return x
    if x.shape.ndims is None or other.shape.ndims is None:
        padding = ones([raw.Maximum(rank(other) - rank(x), 0)], "int32")
        return reshape(x, concat([shape(x), padding], 0))
    missing = other.shape.ndims - x.shape.ndims
    return x[(..., *[None] * missing)] if missing > 0 else x


def weighted(values: Any, weights: Any) -> Tensor:
    """Their product, in which the leading axes are what correspond. None stands for ones."""
    values = convert_to_tensor(values)
    if weights is None:
        return values
    weights = _without_spare_axis(cast(weights, values.dtype.base_dtype), values)
    return _with_rank_of(values, weights) * _with_rank_of(weights, values)
