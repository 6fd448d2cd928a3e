"""Lining up targets, predictions and sample weights."""

from typing import Any

from stillflow.api.array.shape import squeeze
from stillflow.api.math.casts import cast
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.tensor import Tensor


def _without_spare_axis(x: Tensor, other: Tensor) -> Tensor:
    ranks = x.shape.ndims, other.shape.ndims
    spare = (
        ranks[0] is not None and ranks[1] is not None and ranks[0] == ranks[1] + 1 and x.shape[-1].value == 1
    )
    return squeeze(x, [-1]) if spare else x


def aligned(first: Any, second: Any) -> tuple[Tensor, Tensor]:
    """The two, less a last axis of size 1 that only one of them has."""
    first, second = convert_to_tensor(first), convert_to_tensor(second)
    return _without_spare_axis(first, second), _without_spare_axis(second, first)


def _with_rank(x: Tensor, rank: int) -> Tensor:
    missing = rank - len(x.shape) if x.shape.ndims else 0
    return x[(..., *[None] * missing)] if missing else x


def weighted(values: Any, weights: Any) -> Tensor:
    """Their product, in which the leading axes are what correspond. None stands for ones."""
    values = convert_to_tensor(values)
    if weights is None:
        return values
    weights = _without_spare_axis(cast(weights, values.dtype.base_dtype), values)
    rank = max(values.shape.ndims or 0, weights.shape.ndims or 0)
    return _with_rank(values, rank) * _with_rank(weights, rank)
