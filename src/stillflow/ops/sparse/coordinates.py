"""Sorts, groups and checks a sparse tensor's coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.graph.kernel import Array, Kernel


def sorting_order(indices: np.ndarray) -> np.ndarray:
    """Stable, and row-major."""
    return np.lexsort(indices.T[::-1]) if indices.shape[1] else np.arange(len(indices))


def grouped(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of `indices` in order, and each row's place among those."""
    order = sorting_order(indices)
    ordered, is_first = indices[order], np.ones(len(indices), bool)
    is_first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    places = np.empty(len(indices), np.int64)
    places[order] = np.cumsum(is_first) - 1
    return ordered[is_first], places


def aligned(*entries: tuple[np.ndarray, Any]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The union of the indices of (indices, values) pairs, and each one's values there, or zero."""
    union, places = grouped(np.concatenate([indices for indices, _ in entries]))
    columns = []
    for indices, values in entries:
        columns.append(np.zeros(len(union), np.asarray(values).dtype))
        np.add.at(columns[-1], places[: len(indices)], values)
        places = places[len(indices) :]
    return union, columns


def values_at(wanted: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The elements of a sparse tensor at the coordinates `wanted`."""
    union, places = grouped(np.concatenate([wanted, indices]))
    spread = np.zeros(len(union), values.dtype)
    spread[places[len(wanted) :]] = values
    return spread[places[: len(wanted)]]


def _report(k: Kernel, holds: Array, indices: Array, offset: int, problem: str) -> None:
    def message() -> str:
        row = int(np.argmin(holds)) + offset
        return f"indices[{row}] = {shapes.show(tuple(indices[row]))} is {problem}"

    k.check(holds, message)


def check_bounds(k: Kernel, indices: Array, sizes: Sequence[int]) -> None:
    inside = ((indices >= 0) & (indices < np.asarray(sizes))).all(axis=1)
    _report(k, inside, indices, 0, f"out of bounds: need 0 <= index < {shapes.show(tuple(sizes))}")


def check_order(k: Kernel, indices: Array) -> None:
    """Each row must come after the one before it."""
    weights = 1 << np.arange(indices.shape[1])[::-1]
    direction = (k.xp.sign(indices[1:] - indices[:-1]) * weights).sum(axis=1)
    advice = "Many sparse ops require sorted indices. Use `tf.sparse.reorder` to sort them."
    _report(k, direction >= 0, indices, 1, f"out of order. {advice}")
    _report(k, direction != 0, indices, 1, "repeated")


def flat_positions(indices: Array, sizes: Sequence[int]) -> Array:
    """Places in the flattened dense tensor."""
    strides = np.cumprod([1, *sizes[::-1]])[-2::-1]
    return (indices * strides).sum(axis=1)
