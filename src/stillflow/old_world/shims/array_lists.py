"""NumPy 1's functions that gave several arrays in a list, where today's give a tuple.

Programs append to the result or assign to its items, and `np.block` takes only lists.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np


def _listed(result: Any) -> Any:
    return list(result) if isinstance(result, tuple) else result


def _giving_list(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        return _listed(function(*arguments, **options))

    return call


class _OpenGrid:
    def __getitem__(self, key: Any) -> Any:
        return _listed(np.ogrid[key])


atleast_1d = _giving_list(np.atleast_1d)
atleast_2d = _giving_list(np.atleast_2d)
atleast_3d = _giving_list(np.atleast_3d)
broadcast_arrays = _giving_list(np.broadcast_arrays)
gradient = _giving_list(np.gradient)
meshgrid = _giving_list(np.meshgrid)
ogrid = _OpenGrid()
