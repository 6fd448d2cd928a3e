"""Calls LAPACK on batches of matrices, and reports its failures as TensorFlow does."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stillflow.graph.kernel import Array, Kernel

# A pivot that rounding alone keeps from zero enlarges a solution by about 1 / epsilon, or 1e7.
_SUSPECT_GROWTH = 1e6
# In a larger matrix, whether a pivot is exactly zero depends on how the elimination is blocked.
_LARGEST_RECHECKED = 64


@contextlib.contextmanager
def failing_with(k: Kernel, message: str) -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError:
        k.check(False, message)


def checked(k: Kernel, compute: Callable[[], Array], message: str) -> Array:
    """NumPy reports a matrix that does not suit by raising, and XLA by a result that is not finite."""
    with failing_with(k, message):
        result = compute()
    if k.traced:
        k.check(k.xp.isfinite(result), message)
    return result


def _has_zero_pivot(matrix: np.ndarray) -> bool:
    """Gaussian elimination with partial pivoting, in the matrix's own precision."""
    rest = matrix.copy()
    while rest.size:
        best = np.abs(rest[:, 0]).argmax()
        if rest[best, 0] == 0:
            return True
        rest[[0, best]] = rest[[best, 0]]
        rest = rest[1:, 1:] - np.outer(rest[1:, 0] / rest[0, 0], rest[0, 1:])
    return False


def check_pivots(k: Kernel, matrix: Array, solution: Array, rhs: Array, message: str) -> None:
    """NumPy solves in double precision, and so gives huge numbers for a matrix that is singular in single."""
    if (
        k.traced
        or matrix.dtype.char not in "fF"
        or not solution.size
        or matrix.shape[-1] > _LARGEST_RECHECKED
    ):
        return
    sizes = [np.abs(x).max(axis=(-2, -1)) for x in (matrix, solution, rhs)]
    for suspect in matrix[sizes[0] * sizes[1] > _SUSPECT_GROWTH * sizes[2]]:
        k.check(not _has_zero_pivot(suspect), message)


def each_matrix(function: Callable[..., np.ndarray], *batches: np.ndarray, like: Any) -> np.ndarray:
    """`function` of the matrices at each place in the batches. The results have the shape `like`."""
    result = np.zeros(like, batches[0].dtype)
    for place in np.ndindex(like[:-2]) if result.size else ():
        result[place] = function(*(batch[place] for batch in batches))
    return result
