"""Finds the tap that wins each window, and moves gradients to and from it.

XLA has select-and-scatter for this, but on a CPU that is dozens of times slower than comparing.
"""

from collections.abc import Sequence

import numpy as np

from stillflow.graph.kernel import Array
from stillflow.ops.nn.numerics import lowest
from stillflow.ops.nn.windows import Window

# Up to this many taps, going through them one by one beats a reduction over short axes.
_FEW_TAPS = 16


def _tap_numbers(window: Window) -> np.ndarray:
    """Shaped to broadcast over `window.tiles`."""
    numbers = np.arange(window.tap_count, dtype=np.int32).reshape(window.sizes)
    return np.expand_dims(numbers, (0, *(axis - 1 for axis in window.tile_axes), -1))


def _first_equal(window: Window, taps: Sequence[Array], best: Array) -> Array:
    """The number of the first of `taps` that equals `best`; of the last if none does."""
    k = window.k
    winners = k.xp.zeros(best.shape, np.int32)
    searching = k.xp.ones(best.shape, bool)
    for tap in taps[:-1]:
        searching = searching & (tap != best)
        winners = winners + searching
    # Without the barrier XLA repeats the whole search for each tap that reads its result.
    return k.lax.optimization_barrier(winners) if k.traced else winners


def first_matches(window: Window, x: Array, maxima: Array) -> Array:
    """The number of the first tap that holds its window's maximum."""
    xp, fill = window.k.xp, lowest(x.dtype)
    if not window.is_tiling or window.tap_count <= _FEW_TAPS:
        return _first_equal(window, window.taps(x, fill), maxima)
    matches = window.tiles(x, fill) == xp.expand_dims(maxima, window.tile_axes)
    return xp.where(matches, _tap_numbers(window), window.tap_count - 1).min(axis=window.tile_axes)


def route(window: Window, winners: Array, grad: Array) -> Array:
    """An array like the input, with each window's gradient added at its winner."""
    xp = window.k.xp
    if not window.is_tiling:
        parts = (xp.where(winners == tap, grad, 0) for tap in range(window.tap_count))
        return window.spread(parts, grad.dtype)
    winners, grad = (xp.expand_dims(array, window.tile_axes) for array in (winners, grad))
    return window.untiled(xp.where(winners == _tap_numbers(window), grad, 0))


def pick(window: Window, winners: Array, x: Array) -> Array:
    """The transpose of `route`: the element of `x` at each window's winner."""
    return sum(window.k.xp.where(winners == number, tap, 0) for number, tap in enumerate(window.taps(x)))


def coordinates(window: Window, winners: Array) -> list[Array]:
    """Where the winners lie along each spatial axis of the input."""
    xp = window.k.xp
    origins = np.indices(window.steps, sparse=True)
    found = []
    for slide, origin, offset in zip(window.slides, origins, xp.unravel_index(winners, window.sizes)):
        starts = origin[None, ..., None] * slide.stride - slide.before
        # Padding only wins by tying with the lowest possible value, and then its neighbour has won too.
        found.append(xp.clip(starts + offset * slide.dilation, 0, slide.length - 1))
    return found
