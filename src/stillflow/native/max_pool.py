"""Each window's maximum and the first tap that holds it, in one pass over memory."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.native.calling import call_kernel, lanes, supports
from stillflow.native.contraction import stored_axes
from stillflow.native.layout import MOST_ROWS, Axis

# In elements of the result: enough to hide the cost of starting a task, and few enough to share evenly.
_CHUNK = 1 << 13
# A smaller image stays in the cache, where XLA's extra passes cost less than a call that it cannot fuse.
_FEWEST_ELEMENTS = 1 << 15


def pays(image: Any, tap_count: int) -> bool:
    """Vectors run along the channels, so with too few of those most lanes are idle."""
    is_large = image.size >= _FEWEST_ELEMENTS and tap_count <= MOST_ROWS
    return is_large and supports(image.dtype) and 2 * image.shape[-1] >= lanes(image.dtype)


def maxima_and_winners(padded: Any, positions: Sequence[Axis], taps: Sequence[Axis]) -> tuple[Any, Any]:
    """Maxima pass over NaN, and are -inf where there is nothing else. A NaN at the first tap wins."""
    count, tap_count = (math.prod(axis.size for axis in axes) for axes in (positions, taps))
    channels = padded.shape[-1]
    per_task = min(max(_CHUNK // channels, 1), MOST_ROWS)
    tasks = -(-count // per_task)
    is_shared = tasks > 2  # a helper would wake too late for fewer
    header = [tasks, is_shared, count, per_task, tap_count, channels]
    description = np.array([*header, *stored_axes(positions), *stored_axes(taps)], np.int64)
    shape = (2, *(axis.size for axis in positions), channels)
    maxima, winners = call_kernel("max_pool", description, [padded], shape)
    return maxima, winners.astype(np.int32)
