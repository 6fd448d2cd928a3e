"""Compares a graph's gradients with finite differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.gradients import gradients
from stillflow.graph.basics import shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.defaults import session_for
from stillflow.graph.emit import raw


def _reals(array: np.ndarray) -> np.ndarray:
    """A flat view, with two places for a complex number."""
    return array.reshape(-1).view(array.real.dtype)


def _each_nudged(base: np.ndarray, step: float, compute: Callable[[np.ndarray], Any], like: Any) -> Any:
    """A row for each number in `base`: the result, shaped `like` this, with `step` added to that one."""
    rows = np.zeros((_reals(base).size, _reals(like).size), like.real.dtype)
    for place in range(len(rows)):
        nudged = base.copy()
        _reals(nudged)[place] += step
        rows[place] = _reals(np.array(compute(nudged)))
    return rows


def _jacobians(x: Any, x_shape: Any, y: Any, y_shape: Any, start: Any, delta: float, feeds: Any) -> Any:
    if start is None:
        start = np.zeros(x_shape, x.dtype.numpy)
        _reals(start)[:] = np.random.random_sample(_reals(start).size)
    start = np.array(start, x.dtype.numpy)
    if list(start.shape) != list(x_shape):
        raise ValueError(f"x_shape = {x_shape}, but the initial value has the shape {start.shape}")
    seed = raw.Placeholder(dtype=y.dtype.base_dtype, shape=y_shape)
    grad = convert_to_tensor(gradients(y, x, raw.Reshape(seed, shape_of(y)), unconnected_gradients="zero")[0])
    run, zeros = session_for(y, None).run, np.zeros(y_shape, y.dtype.numpy)
    above, below = (
        _each_nudged(start, step, lambda at: run(y, {**feeds, x: at}), zeros) for step in (delta, -delta)
    )
    exact = _each_nudged(zeros, 1, lambda unit: run(grad, {**feeds, x: start, seed: unit}), start)
    if not zeros.size:
        found = run(grad, {**feeds, x: start, seed: zeros})
        if found.shape != start.shape:
            raise ValueError(f"Empty gradient has wrong shape: expected {start.shape}, got {found.shape}")
        if found.any():
            raise ValueError("Empty tensor with nonzero gradients")
    return exact.T, (above - below) / (2 * delta)


def compute_gradient(
    x: Any,
    x_shape: Any,
    y: Any,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 0.001,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> Any:
    """The Jacobians from gradients and from differences, a row to an element of `x`; a list for a list."""
    for target in init_targets or ():
        target.run()
    if not isinstance(x, list):
        return _jacobians(x, x_shape, y, y_shape, x_init_value, delta, extra_feed_dict or {})
    starts = [None] * len(x) if x_init_value is None else x_init_value
    return [
        _jacobians(one, shape, y, y_shape, start, delta, extra_feed_dict or {})
        for one, shape, start in zip(x, x_shape, starts)
    ]


def compute_gradient_error(
    x: Any,
    x_shape: Any,
    y: Any,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 0.001,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> float:
    found = compute_gradient(x, x_shape, y, y_shape, x_init_value, delta, init_targets, extra_feed_dict)
    pairs = found if isinstance(x, list) else [found]
    return np.max([np.abs(exact - measured).max() for exact, measured in pairs if exact.size], initial=0)
