"""Column sums and co-moments of traced matrices, in one pass over memory."""

from typing import Any

import numpy as np

from stillflow.native.calling import call_kernel, lanes, supports

# In elements. A task reads its chunk twice, the second time from the cache.
_CHUNK = 1 << 16
# Each task writes three rows of sums, which must be few beside the rows that it reads.
_FEWEST_ROWS = 64
# Vectors run along a row, so with fewer columns most lanes are idle.
_FEWEST_COLUMNS = 8
# On less, XLA's own sums cost less than a call that it cannot fuse with its neighbours.
_FEWEST_ELEMENTS = 1 << 14


def pays(rows: Any) -> bool:
    is_large = (
        rows.size >= _FEWEST_ELEMENTS and len(rows) >= _FEWEST_ROWS and rows.shape[1] >= _FEWEST_COLUMNS
    )
    return is_large and supports(rows.dtype)


def _by_chunk(first: Any, second: Any, has_products: bool) -> tuple[np.ndarray, Any]:
    """The number of rows in each chunk, and the kernel's three sums for it."""
    (rows, columns), width = first.shape, lanes(np.dtype(first.dtype))
    per_task = max(_CHUNK // columns, _FEWEST_ROWS)
    counts = np.diff([*range(0, rows, per_task), rows]).astype(first.dtype)
    description = np.array([len(counts), len(counts) > 1, rows, per_task, columns, has_products], np.int64)
    shape = (len(counts), 3, -(-columns // width) * width)
    return counts[:, None], call_kernel("moments", description, (first, second), shape)[..., :columns]


def column_sums(rows: Any) -> Any:
    return _by_chunk(rows, rows, False)[1][:, 0].sum(axis=0)


def co_moments(first: Any, second: Any, center: Any = None) -> tuple[Any, Any]:
    """Sums of `first`, and of `first * (second - center)`. The center defaults to the mean of `second`."""
    counts, sums = _by_chunk(first, second, True)
    total, means = sums[:, 0].sum(axis=0), sums[:, 1] / counts
    if center is None:  # the deviations then sum to zero, so `first` may be centered too, for accuracy
        weights, center = sums[:, 0] - counts * (total / len(first)), sums[:, 1].sum(axis=0) / len(first)
    else:
        weights = sums[:, 0]
    return total, (sums[:, 2] + weights * (means - center)).sum(axis=0)
