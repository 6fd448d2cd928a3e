"""Element-by-element work on arrays of strings, and rows of different lengths as tensors."""

import itertools
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any

import numpy as np

from stillflow.base.errors import InvalidArgumentError, OpError
from stillflow.base.shapes import Dim, Shape

_SHOWN_BYTES = 60


def invalid(message: str) -> OpError:
    return InvalidArgumentError.of(message)


def quoted(value: bytes) -> str:
    """The start of a string, for a message."""
    return repr(value[:_SHOWN_BYTES].decode(errors="backslashreplace")) + "..." * (len(value) > _SHOWN_BYTES)


def each(function: Callable[..., Any], *arrays: np.ndarray, dtype: Any = object) -> np.ndarray:
    """`function` of the corresponding elements of arrays of one shape."""
    results = map(function, *(array.ravel().tolist() for array in arrays))
    return np.fromiter(results, dtype, arrays[0].size).reshape(arrays[0].shape)


def chained(rows: Iterable[Iterable[Any]], dtype: Any = object) -> np.ndarray:
    return np.fromiter(itertools.chain.from_iterable(rows), dtype)


def row_splits(rows: Iterable[Sized]) -> np.ndarray:
    """Where each row starts among the elements of all, and where the last ends."""
    return np.cumsum([0, *map(len, rows)])


def row_positions(counts: Sequence[int]) -> np.ndarray:
    """The row and column of each element of rows with these lengths."""
    lengths = np.asarray(counts, np.int64)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return np.stack([rows, np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]], axis=1)


def as_sparse(values: np.ndarray, counts: Sequence[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices, values and shape of the matrix whose rows are `values` cut to these lengths."""
    return row_positions(counts), values, np.array([len(counts), max(counts, default=0)])


def as_padded(values: np.ndarray, counts: Sequence[int], fill: Any) -> np.ndarray:
    """`values` cut along the first axis to these lengths, and filled up to the longest."""
    width = max(counts, default=0)
    padded = np.empty((len(counts), width, *values.shape[1:]), values.dtype)
    padded[...] = fill
    padded[np.arange(width) < np.array(counts, np.int64)[:, None]] = values
    return padded


def sparse_shapes(rank: Dim, count: int = 1) -> list[Shape]:
    """The shapes of `count` sparse tensors' indices, then of their values, then of their shapes."""
    parts: list[Shape] = [(None, rank), (None,), (rank,)]
    return [shape for shape in parts for _ in range(count)]
