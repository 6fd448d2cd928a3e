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


def _first_matches(window: Window, x: Array, maxima: Array) -> Array:
    """The number of the first tap that holds its window's maximum."""
    xp, fill = window.k.xp, lowest(x.dtype)
    if not window.is_tiling or window.tap_count <= _FEW_TAPS:
        return _first_equal(window, window.taps(x, fill), maxima)
    matches = window.tiles(x, fill) == xp.expand_dims(maxima, window.tile_axes)
    return xp.where(matches, _tap_numbers(window), window.tap_count - 1).min(axis=window.tile_axes)


def _starts(window: Window) -> list[np.ndarray]:
    """Along each spatial axis, where each window starts. Padding has negative positions."""
    return [np.arange(slide.steps) * slide.stride - slide.before for slide in window.slides]


def first_elements(window: Window, x: Array) -> Array:
    """What the first tap that is not padding holds, in each undilated window."""
    for axis, starts in enumerate(_starts(window), 1):
        x = window.k.xp.take(x, np.maximum(starts, 0), axis, mode="clip")
    return x


def first_unless_beaten(window: Window, x: Array, maxima: Array, matches: Array) -> Array:
    """`matches`, but a window's first element wins unless a greater one follows. Nothing beats NaN."""
    skipped = np.ix_(*(np.maximum(-starts, 0) for starts in _starts(window)))
    first_taps = np.array(np.ravel_multi_index(skipped, window.sizes), np.int32)[None, ..., None]
    return window.k.xp.where(maxima > first_elements(window, x), matches, first_taps)


def find_winners(window: Window, x: Array, maxima: Array) -> Array:
    """The number of the tap that takes each window's gradient. `maxima` pass over NaN."""
    return first_unless_beaten(window, x, maxima, _first_matches(window, x, maxima))


def route(window: Window, winners: Array, grad: Array) -> Array:
    """An array like the input, with each window's gradient added at its winner."""
    xp = window.k.xp
    if not window.is_tiling:
        parts = (xp.where(winners == tap, grad, 0) for tap in range(window.tap_count))
        return window.spread(parts, grad.dtype)
    winners, grad = (xp.expand_dims(array, window.tile_axes) for array in (winners, grad))
    return window.untiled(xp.where(winners == _tap_numbers(window), grad, 0))


def at_first_match(window: Window, x: Array, maxima: Array, values: Array) -> Array:
    """The element of `values` where each window of `x` first holds its maximum, or 0 if it never does."""
    xp, unequal = window.k.xp, lowest(x.dtype) if x.dtype.kind in "iu" else np.nan
    picked = xp.zeros(maxima.shape, values.dtype)
    for tap, value in zip(reversed(window.taps(x, unequal)), reversed(window.taps(values))):
        picked = xp.where(tap == maxima, value, picked)
    return picked


def coordinates(window: Window, winners: Array) -> list[Array]:
    """Where the winners lie along each spatial axis of the input."""
    offsets = window.k.xp.unravel_index(winners, window.sizes)
    return [starts[None, ..., None] + offset for starts, offset in zip(np.ix_(*_starts(window)), offsets)]
