"""Ops that update some rows or slices of a variable."""

import functools

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel, ScatterMode, Variable, check_indices
from stillflow.graph.registry import Effect, Trait, kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.array.nd_indexing import check_updates, scatter_nd

_MODES: dict[str, ScatterMode] = {
    "Update": "set",
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Min": "min",
    "Max": "max",
}


def _rows_shape(s: ShapeQuery) -> Shape:
    target, indices, updates = s.shapes
    shapes.with_rank_at_least(target, 1)
    if target is None or indices is None or updates == () or shapes.compatible(updates, indices + target[1:]):
        return target
    raise ValueError(
        "Must have updates.shape = indices.shape + params.shape[1:] or updates.shape = [], got "
        f"updates.shape {shapes.show(updates)}, indices.shape {shapes.show(indices)}, "
        f"params.shape {shapes.show(target)}"
    )


def _divide_integer_rows(k: Kernel, variable: Variable, rows: Array, divisors: Array) -> None:
    """Rounds toward zero, which lets the divisors of a repeated row be multiplied first."""
    k.check(divisors != 0, "Integer division by zero")
    value = variable.value
    divisors = k.scatter(k.xp.ones_like(value), rows, divisors, "multiply")
    variable.assign((value - k.xp.fmod(value, divisors)) // divisors)


def _scatter_rows(mode: ScatterMode, k: Kernel, variable: Variable, indices: Array, updates: Array) -> None:
    height, *row_shape = variable.value.shape
    if not indices.size:
        return
    check_indices(k, indices, height)
    rows = indices.reshape(-1)
    updates = k.xp.broadcast_to(updates, (*indices.shape, *row_shape)).reshape(rows.size, *row_shape)
    if mode == "divide" and np.issubdtype(updates.dtype, np.integer):
        _divide_integer_rows(k, variable, rows, updates)
    else:
        variable.scatter(rows, updates, mode)


for _name, _mode in _MODES.items():
    kernel(
        f"Scatter{_name}",
        f"ResourceScatter{_name}",
        shape=_rows_shape,
        effect=Effect.WRITES_VARIABLES,
        traits=Trait.UPDATES_ROWS | Trait.IN_PLACE,
    )(functools.partial(_scatter_rows, _mode))
# Differentiating the other three is an error, as in 1.15.
no_gradient("ScatterAdd", "ScatterSub", "ScatterMul", "ScatterDiv")


def _scatter_nd(mode: ScatterMode, k: Kernel, variable: Variable, indices: Array, updates: Array) -> None:
    variable.assign(scatter_nd(k, variable.value, indices, updates, mode))


for _name in "Update", "Add", "Sub":
    kernel(
        f"ScatterNd{_name}",
        f"ResourceScatterNd{_name}",
        shape=lambda s: check_updates(*s.shapes),
        effect=Effect.WRITES_VARIABLES,
    )(functools.partial(_scatter_nd, _MODES[_name]))
    no_gradient(f"ScatterNd{_name}")
