"""Resizing along one axis, as the inputs that each output reads and their weights.

Positions are worked out in float32, because that decides which pixel a borderline position falls in.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_ONE, _HALF = np.float32(1), np.float32(0.5)
_CUBIC_STEPS = 1024


class Taps(NamedTuple):
    """Two matrices with a row for each output."""

    indices: np.ndarray
    weights: np.ndarray


class Axis(NamedTuple):
    """One axis of a resize."""

    source: int
    target: int
    align_corners: bool
    half_pixel_centers: bool

    @property
    def scale(self) -> np.float32:
        ends = int(self.align_corners and self.target > 1)
        return np.float32(self.source - ends) / np.float32(self.target - ends)

    def centers(self) -> np.ndarray:
        outputs = np.arange(self.target, dtype=np.float32)
        return (outputs + _HALF if self.half_pixel_centers else outputs) * self.scale

    def positions(self) -> np.ndarray:
        return self.centers() - _HALF if self.half_pixel_centers else self.centers()

    def clamp(self, indices: np.ndarray) -> np.ndarray:
        return np.clip(indices.astype(np.intp), 0, self.source - 1)


# A pipeline meets the same few heights and widths again and again.
_cached = functools.lru_cache(maxsize=1024)


@_cached
def nearest(axis: Axis) -> Taps:
    chosen = axis.centers().astype(np.float64) + 0.5 * axis.align_corners
    return Taps(axis.clamp(chosen)[:, None], np.ones((axis.target, 1), np.float32))


@_cached
def linear(axis: Axis) -> Taps:
    positions = axis.positions()
    below = np.floor(positions)
    fractions = positions - below
    neighbours = np.stack([below, np.ceil(positions)], 1)
    return Taps(axis.clamp(neighbours), np.stack([_ONE - fractions, fractions], 1))


@_cached
def cubic(axis: Axis) -> Taps:
    """Keys' kernel, sampled in steps. Half-pixel centres change its sharpness and its edge rule."""
    positions = axis.positions()
    below, around = np.floor(positions)[:, None], np.arange(-1, 3)
    distance = abs(np.rint((positions[:, None] - below) * _CUBIC_STEPS) / _CUBIC_STEPS - around)
    a = -0.5 if axis.half_pixel_centers else -0.75
    near, far = np.polyval([a + 2, -a - 3, 0, 1], distance), a * np.polyval([1, -5, 8, -4], distance)
    weights = np.where(distance <= 1, near, far)
    indices = axis.clamp(below + around)
    if axis.half_pixel_centers:
        weights *= indices == below + around
        weights /= weights.sum(axis=1, keepdims=True)
    return Taps(indices, weights.astype(np.float32))


@_cached
def area(axis: Axis) -> Taps:
    edges = np.arange(axis.target + 1, dtype=np.float32)[:, None] * axis.scale
    starts, ends = edges[:-1], edges[1:]
    cells = np.floor(starts) + np.arange((np.ceil(ends) - np.floor(starts)).max(initial=1), dtype=np.float32)
    covered = np.maximum(np.minimum(cells + 1, ends) - np.maximum(cells, starts), 0)
    # A cell that only fills out its row repeats the first, so that a NaN cannot spread from it.
    return Taps(axis.clamp(np.where(covered > 0, cells, cells[:, :1])), covered / axis.scale)


@_cached
def adjoint(method: Callable[[Axis], Taps], axis: Axis) -> Taps:
    """The outputs that each input feeds. This makes a gradient a gather, which is faster than a scatter."""
    indices, weights = method(axis)
    order = np.argsort(indices, axis=None, kind="stable")
    sources = indices.ravel()[order]
    places = np.arange(order.size) - np.searchsorted(sources, sources)
    shape = axis.source, places.max() + 1
    transposed = Taps(np.zeros(shape, np.intp), np.zeros(shape, np.float32))
    transposed.indices[sources, places] = order // indices.shape[1]
    transposed.weights[sources, places] = weights.ravel()[order]
    return transposed
