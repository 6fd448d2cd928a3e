"""The filter gradient of a depthwise convolution, in one pass over memory."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.native.calling import call_kernel
from stillflow.native.contraction import stored_axes
from stillflow.native.layout import MOST_ROWS, Axis

# In elements of the gradient. A task reads its chunk again for each tap, so that should stay in the cache.
_CHUNK = 1 << 13
# Each task writes a partial sum of the whole filter, which must be small beside what it reads.
_FEWEST_POSITIONS = 64


def tap_sums(padded: Any, grad: Any, positions: Sequence[Axis], taps: Sequence[Axis]) -> Any:
    """A matrix with a row for each tap and a column for each channel."""
    count, tap_count = (math.prod(axis.size for axis in axes) for axes in (positions, taps))
    channels = grad.shape[-1]
    per_task = min(max(_CHUNK // channels, _FEWEST_POSITIONS), MOST_ROWS)
    tasks = -(-count // per_task)
    header = [tasks, tasks > 1, count, per_task, tap_count, channels]
    description = np.array([*header, *stored_axes(positions), *stored_axes(taps)], np.int64)
    return call_kernel("depthwise", description, (padded, grad), (tasks, tap_count, channels)).sum(axis=0)
