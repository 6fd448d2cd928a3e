"""Arithmetic that several of these families share."""

import math

import ml_dtypes
import numpy as np

from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.primitive import primitive


def widened(x: Array) -> Array:
    """Half-precision floats as float32: long sums in them lose too much, and BLAS has none."""
    return x.astype(np.float32) if x.dtype.itemsize == 2 and x.dtype.kind not in "iu" else x


def lowest(dtype: np.dtype) -> Array:
    """The value that never wins a maximum."""
    return np.array(np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf, dtype)


def lowest_finite(dtype: np.dtype) -> Array:
    """What TensorFlow's 2-D pools start from, and so give for a window of only NaN or -inf."""
    return np.array((np.iinfo if dtype.kind in "iu" else ml_dtypes.finfo)(dtype).min, dtype)


def as_rows(x: Array) -> Array:
    """A matrix whose columns are the last axis."""
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


@primitive
def column_sums(k: Kernel, rows: Array) -> Array:
    if k.traced or rows.dtype.kind != "f":
        return rows.sum(axis=0)
    # NumPy adds one row at a time, which is slower and less exact than a product.
    return np.ones(len(rows), rows.dtype) @ rows


@primitive
def co_moments(k: Kernel, first: Array, second: Array, center: Array = None) -> tuple[Array, Array]:
    """The column sums of `first` and of `first * (second - center)`. The default center is the mean."""
    total = column_sums(k, first)
    if center is not None:
        return total, column_sums(k, first * (second - center[None]))
    centered = first - total[None] / len(first)
    other = centered if second is first else second - column_sums(k, second)[None] / len(first)
    return total, column_sums(k, centered * other)
