"""Sorting values into bins, and counting them."""

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery, same_as_input


def _bins_shape(s: ShapeQuery, index: int, fewest: int) -> Shape:
    shapes.with_rank(s.shapes[index], 0)
    count = s.value(index)
    if count is not None and count < fewest:
        raise ValueError(f"The number of bins must be at least {fewest}, but is {count}")
    return (None if count is None else int(count),)


@kernel("Bincount", shape=lambda s: _bins_shape(s, 1, 0), static=("size",))
def _bincount(k: Kernel, values: Array, size: np.ndarray, weights: Array) -> Array:
    if weights.size not in (0, values.size):
        raise ValueError(f"weights must be empty or have the shape {values.shape}, not {weights.shape}")
    k.check(values >= 0, "Input arr must be non-negative!")
    # Values that are too large go to one more bin, which is then dropped.
    bins, ids = np.zeros(int(size) + 1, weights.dtype), k.xp.minimum(values, size).ravel()
    return k.scatter(bins, ids, weights.ravel() if weights.size else bins.dtype.type(1), "add")[:-1]


def _histogram_shape(s: ShapeQuery) -> Shape:
    shapes.merge(s.shapes[1], (2,))
    return _bins_shape(s, 2, 1)


@kernel("HistogramFixedWidth", shape=_histogram_shape, static=("nbins",))
def _histogram(k: Kernel, values: Array, bounds: Array, nbins: np.ndarray) -> Array:
    low, high, count = bounds[0], bounds[1], int(nbins)
    k.check(
        low < high, lambda: f"value_range should satisfy value_range[0] < value_range[1], but got {bounds}"
    )
    k.check(values == values, "A histogram's values must not be NaN")
    step = (high - low).astype(np.float64) / count
    positions = (k.xp.maximum(values, low) - low).astype(np.float64) / step
    bins = np.zeros(count, k.attrs["dtype"].numpy)
    return k.scatter(
        bins, k.xp.minimum(positions, count - 1).astype(np.int32).ravel(), bins.dtype.type(1), "add"
    )


@kernel("Bucketize", shape=same_as_input)
def _bucketize(k: Kernel, values: Array) -> Array:
    boundaries = list(k.attrs["boundaries"])
    if boundaries != sorted(boundaries):
        raise ValueError(f"Expected sorted boundaries, not {boundaries}")
    return k.xp.searchsorted(np.array(boundaries, np.float32), values, side="right")


no_gradient("Bincount", "HistogramFixedWidth", "Bucketize")
