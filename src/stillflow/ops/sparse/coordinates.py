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


def _directions(indices: Array, xp: Any = np) -> Array:
    """For each row but the first, a positive number if it comes after the row before, and 0 for a repeat."""
    weights = 1 << np.arange(indices.shape[1])[::-1]
    return (xp.sign(indices[1:] - indices[:-1]) * weights).sum(axis=1)


def merged(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two lists of indices as one, and where the rows of each went. Equal rows that meet become one.

    Like TensorFlow's merge, it keeps the order of each list, and its repeats.
    """
    both = np.concatenate([first, second])
    union, places = grouped(both)
    if (_directions(first) <= 0).any() or (_directions(second) <= 0).any():
        ranks, left, right, count = places.tolist(), 0, len(first), 0
        while left < len(first) or right < len(both):
            heads = [at for at, end in ((left, len(first)), (right, len(both))) if at < end]
            lowest = min(ranks[at] for at in heads)
            if left < len(first) and ranks[left] == lowest:
                places[left], left = count, left + 1
            if right < len(both) and ranks[right] == lowest:
                places[right], right = count, right + 1
            count += 1
        union = np.empty((count, both.shape[1]), both.dtype)
        union[places] = both
    return union, places[: len(first)], places[len(first) :]


def spread(count: int, places: np.ndarray, values: Any) -> np.ndarray:
    """`count` zeros, with `values` at `places`."""
    result = np.zeros(count, np.asarray(values).dtype)
    result[places] = values
    return result


def values_at(wanted: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The elements of a sparse tensor at the coordinates `wanted`."""
    union, places = grouped(np.concatenate([wanted, indices]))
    return spread(len(union), places[len(wanted) :], values)[places[: len(wanted)]]


def places_within(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
    """Where the rows of `part` are in `whole`, from which it was made by leaving some out."""
    if len(part) == len(whole):
        return np.arange(len(whole))
    ranks = grouped(np.concatenate([whole, part]))[1].tolist()
    remaining = enumerate(ranks[: len(whole)])
    found = [next((at for at, rank in remaining if rank == wanted), -1) for wanted in ranks[len(whole) :]]
    if -1 in found:
        raise ValueError("The sum has indices that its operands lack")
    return np.array(found, np.int64)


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
    direction = _directions(indices, k.xp)
    advice = "Many sparse ops require sorted indices. Use `tf.sparse.reorder` to sort them."
    _report(k, direction >= 0, indices, 1, f"out of order. {advice}")
    _report(k, direction != 0, indices, 1, "repeated")


def flat_positions(indices: Array, sizes: Sequence[int]) -> Array:
    """Places in the flattened dense tensor."""
    strides = np.cumprod([1, *sizes[::-1]])[-2::-1]
    return (indices * strides).sum(axis=1)
