"""Normal values between any two bounds, by inverting the distribution function."""

import math

import numpy as np

from stillflow.graph.kernel import Array, Kernel, Variable
from stillflow.graph.registry import Effect, kernel, no_gradient
from stillflow.ops.random import philox

no_gradient("ParameterizedTruncatedNormal")

_DOUBLE = np.dtype(np.float64)


def _quantiles(k: Kernel, fractions: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Of the unit normal between the bounds. Logarithms keep a far tail exact, but only the left one."""
    signs = np.where(low > -high, -1, 1)
    left, right = np.sort([low * signs, high * signs], 0)
    below = k.special.log_ndtr(left) + np.log1p(-fractions)
    return signs * k.special.ndtri_exp(np.logaddexp(below, k.special.log_ndtr(right) + np.log(fractions)))


@kernel(
    "ParameterizedTruncatedNormal",
    shape=lambda s: s.as_shape(0),
    static=["shape"],
    host=True,
    effect=Effect.RANDOM,
)
def _between_bounds(k: Kernel, stream: Variable, shape: Array, *parameters: Array) -> Array:
    sizes = shape.tolist()
    if not sizes or any(x.ndim > 1 or x.size not in (1, sizes[0]) for x in parameters):
        raise ValueError(f"Each parameter must be a scalar, or a vector as long as the first of {sizes}")
    mean, stddev, least, most = (x.astype(_DOUBLE).reshape(-1, 1) for x in parameters)
    if not ((stddev > 0).all() and (least < most).all()):
        raise ValueError("Invalid parameters: each stddev must be positive, and each minval below its maxval")
    count = math.prod(sizes)
    if not count:
        return np.empty(sizes)
    source = philox.reserve(stream, count)
    fractions = philox.draw(
        k, count, _DOUBLE, lambda numbers: philox.uniform(source.blocks(numbers), _DOUBLE)
    )
    low, high = np.broadcast_arrays((least - mean) / stddev, (most - mean) / stddev)
    values = mean + stddev * _quantiles(k, fractions.reshape(sizes[0], -1), low, high)
    return np.clip(values, least, most).reshape(sizes)
