"""Gamma and Poisson values. Each has a stretch of the stream to itself, and reads on until it accepts one."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.graph.basics import size_of
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel, Variable
from stillflow.graph.operation import Operation
from stillflow.graph.registry import Effect, gradient, kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery, broadcast_inputs
from stillflow.graph.tensor import Tensor
from stillflow.ops.random import philox
from stillflow.ops.random.philox import Lanes, Source

no_gradient("RandomPoisson", "RandomPoissonV2")

_DOUBLE = np.dtype(np.float64)
Draw = Callable[[np.ndarray], np.ndarray]
"""Gives the next number for each of the values whose positions it is handed."""


class _Stretches:
    """How far each value has read in its stretch of the stream."""

    def __init__(self, stream: Variable, count: int) -> None:
        self._source: Source = philox.reserve(stream, count * philox.BLOCKS_PER_OUTPUT)
        self._next_blocks = np.arange(count, dtype=np.uint64) * philox.BLOCKS_PER_OUTPUT

    def drawing(self, distribution: Callable[[Lanes, np.dtype], Lanes], dtype: np.dtype) -> Draw:
        """Draws the numbers of a block from last to first, and then takes the next unread block."""
        width = philox.values_per_block(dtype)
        numbers = np.empty((width, len(self._next_blocks)), dtype)
        left = np.zeros(len(self._next_blocks), np.int8)

        def draw(positions: np.ndarray) -> np.ndarray:
            spent = positions[left[positions] == 0]
            numbers[:, spent] = distribution(self._source.blocks(self._next_blocks[spent]), dtype)
            self._next_blocks[spent] += 1
            left[spent] = width
            left[positions] -= 1
            return numbers[left[positions], positions]

        return draw


def _samples_shape(s: ShapeQuery) -> shapes.Shape:
    shapes.with_rank(s.shapes[0], 1)
    leading, parameters = s.as_shape(0), s.shapes[1]
    return None if leading is None or parameters is None else leading + parameters


def _arranged(values: np.ndarray, shape: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """Values are drawn one parameter after another, and the output has the parameters' axes last."""
    sizes = shape.tolist()
    return values.reshape(parameters.size, math.prod(sizes)).T.reshape((*sizes, *parameters.shape))


@kernel("RandomGamma", shape=_samples_shape, static=["shape"], host=True, effect=Effect.RANDOM)
def _gamma(k: Kernel, stream: Variable, shape: Array, alpha: Array) -> Array:
    """Marsaglia and Tsang (2000), with the exponential distribution for an alpha of one."""
    alphas = np.repeat(alpha.astype(_DOUBLE), shape.prod())
    stretches = _Stretches(stream, len(alphas))
    uniform = stretches.drawing(philox.uniform, _DOUBLE)
    normal = stretches.drawing(lambda words, dtype: philox.normal(k, words, dtype), _DOUBLE)
    values = np.full(len(alphas), np.nan)
    exponential = np.flatnonzero(alphas == 1)
    values[exponential] = -np.log(1 - uniform(exponential))
    centers = np.where(alphas < 1, alphas + 2 / 3, alphas - 1 / 3)
    waiting = (alphas != 1) & (centers > 0)
    while (positions := np.flatnonzero(waiting)).size:
        x = normal(positions)
        root = 1 + x / (3 * np.sqrt(centers[positions]))
        positions, x, cube = positions[root > 0], x[root > 0], root[root > 0] ** 3
        center, u = centers[positions], uniform(positions)
        values[positions] = center * cube
        accepted = (u < 1 - 0.0331 * x**4) | (np.log(u) < x * x / 2 + center * (1 - cube + np.log(cube)))
        waiting[positions] = ~accepted
    small = np.flatnonzero(alphas < 1)
    values[small] *= uniform(small) ** (1 / alphas[small])
    return _arranged(values, shape, alpha)


@kernel("RandomGammaGrad", shape=broadcast_inputs, host=True)
def _gamma_slope(k: Kernel, alpha: Array, sample: Array) -> Array:
    """How a sample moves with alpha while its quantile stays fixed (Figurnov et al., 2018)."""
    alpha, sample = alpha.astype(_DOUBLE), sample.astype(_DOUBLE)
    upper = sample > alpha

    def log_tail(alpha: np.ndarray) -> np.ndarray:
        return np.log(np.where(upper, k.special.gammaincc(alpha, sample), k.special.gammainc(alpha, sample)))

    # SciPy has no derivative in alpha, and the logarithm of the nearer tail is smooth enough to difference.
    step = 1e-5 * np.minimum(alpha, np.sqrt(alpha))
    slope = (log_tail(alpha + step) - log_tail(alpha - step)) / (2 * step)
    log_density = (alpha - 1) * np.log(sample) - sample - k.special.gammaln(alpha)
    return np.where(sample == 0, 0, np.where(upper, slope, -slope) * np.exp(log_tail(alpha) - log_density))


@gradient("RandomGamma")
def _gamma_gradient(op: Operation, grad: Tensor) -> tuple[Any, ...]:
    shape, alpha = op.inputs
    slopes = raw.RandomGammaGrad(alpha, op.outputs[0])
    return None, raw.Sum(grad * slopes, raw.Range(0, size_of(shape), 1))


def _count_arrivals(rates: np.ndarray, positions: np.ndarray, uniform: Draw, values: np.ndarray) -> None:
    """Knuth's method: multiplies uniform numbers until they fall to exp(-rate)."""
    products = np.ones(len(positions), rates.dtype)
    while positions.size:
        products *= uniform(positions)
        more = products > np.exp(-rates[positions])
        positions, products = positions[more], products[more]
        values[positions] += 1


def _transformed_rejection(
    k: Kernel, rates: np.ndarray, positions: np.ndarray, uniform: Draw, values: np.ndarray
) -> None:
    """Algorithm PTRS of Hörmann (1993), in the paper's letters."""
    while positions.size:
        rate = rates[positions]
        b = 0.931 + 2.53 * np.sqrt(rate)
        a = -0.059 + 0.02483 * b
        u, v = uniform(positions) - 0.5, uniform(positions)
        margin = 0.5 - abs(u)
        values[positions] = count = np.floor((2 * a / margin + b) * u + rate + 0.43)
        surely = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        hopeless = (count < 0) | ((margin < 0.013) & (v > margin))
        height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b))
        under = height <= -rate + count * np.log(rate) - k.special.gammaln(count + 1)
        positions = positions[~(surely | (under & ~hopeless))]


@kernel(
    "RandomPoisson",
    "RandomPoissonV2",
    shape=_samples_shape,
    static=["shape"],
    host=True,
    effect=Effect.RANDOM,
)
def _poisson(k: Kernel, stream: Variable, shape: Array, rate: Array) -> Array:
    rates = np.repeat(rate.astype(_DOUBLE), shape.prod())
    uniform = _Stretches(stream, len(rates)).drawing(philox.uniform, _DOUBLE)
    values = np.where(rates < np.inf, 0, rates)
    _count_arrivals(rates, np.flatnonzero(rates < 10), uniform, values)
    _transformed_rejection(k, rates, np.flatnonzero((rates >= 10) & (rates < np.inf)), uniform, values)
    return _arranged(values, shape, rate)
