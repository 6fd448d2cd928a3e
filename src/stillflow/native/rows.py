"""Picks rows of a large table. XLA copies them an element at a time, and waits for memory at each row."""

import math
from typing import Any

import numpy as np

from stillflow.native.calling import call_kernel, lanes, supports

_ELEMENTS_PER_TASK = 1 << 15


def pays(table: Any, indices: Any) -> bool:
    width = math.prod(table.shape[1:])
    is_large = len(table) > 0 and indices.size * width >= _ELEMENTS_PER_TASK
    return is_large and supports(table.dtype) and width >= lanes(table.dtype)


def picked(table: Any, indices: Any) -> Any:
    """An index that is out of range gets the nearest row."""
    width = math.prod(table.shape[1:])
    per_task = max(_ELEMENTS_PER_TASK // width, 1)
    tasks = -(-indices.size // per_task)
    description = np.array([tasks, tasks > 2, indices.size, per_task, width], np.int64)
    in_range = indices.astype(np.int64).clip(0, len(table) - 1)
    return call_kernel("rows", description, [table, in_range], indices.shape + table.shape[1:])
