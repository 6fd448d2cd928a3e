"""Version 2's reductions, counts and draws."""

from collections.abc import Callable
from typing import Any

from stillflow.api import random
from stillflow.api.math import arithmetic, counting, reductions
from stillflow.api.math import norm as norms
from stillflow.base import dtypes
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor, TensorLike


def _reduction(first_version: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(
        input_tensor: TensorLike, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor:
        return first_version(input_tensor, axis, keepdims, name)

    reduce.__name__ = reduce.__qualname__ = first_version.__name__
    return reduce


reduce_all = _reduction(reductions.reduce_all)
reduce_any = _reduction(reductions.reduce_any)
reduce_logsumexp = _reduction(reductions.reduce_logsumexp)
reduce_max = _reduction(reductions.reduce_max)
reduce_mean = _reduction(reductions.reduce_mean)
reduce_min = _reduction(reductions.reduce_min)
reduce_prod = _reduction(reductions.reduce_prod)
reduce_sum = _reduction(reductions.reduce_sum)


def argmax(
    input: TensorLike, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    return reductions.argmax(input, axis, name, output_type=output_type)


def argmin(
    input: TensorLike, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    return reductions.argmin(input, axis, name, output_type=output_type)


def count_nonzero(
    input: TensorLike,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    return reductions.count_nonzero(input, axis, keepdims, dtype, name)


def norm(
    tensor: TensorLike,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
) -> Tensor:
    return norms.norm(tensor, ord, axis, keepdims, name)


def scalar_mul(scalar: TensorLike, x: Any, name: str | None = None) -> Any:
    with name_scope(name, "scalar_mul", [x]) as scope:
        return arithmetic.scalar_mul(scalar, x, scope)


def bincount(
    arr: TensorLike,
    weights: TensorLike = None,
    minlength: TensorLike = None,
    maxlength: TensorLike = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    return counting.bincount(arr, weights, minlength, maxlength, dtype, name=name)


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: TensorLike = None,
    weights: TensorLike = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    return counting.confusion_matrix(labels, predictions, num_classes, dtype, name, weights)


def poisson(
    shape: TensorLike,
    lam: TensorLike,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    return random.random_poisson(lam, shape, dtype, seed, name)
