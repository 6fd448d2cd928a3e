"""Calls LAPACK on batches of matrices, and reports its failures as TensorFlow does."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stillflow.graph.kernel import Array, Kernel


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


def each_matrix(function: Callable[..., np.ndarray], *batches: np.ndarray, like: Any) -> np.ndarray:
    """`function` of the matrices at each place in the batches. The results have the shape `like`."""
    result = np.zeros(like, batches[0].dtype)
    for place in np.ndindex(like[:-2]) if result.size else ():
        result[place] = function(*(batch[place] for batch in batches))
    return result
