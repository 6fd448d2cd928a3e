"""Checks a kernel's description against its operands, since the generated code checks nothing.

It reads the very numbers that the kernel will, and follows the kernel's own arithmetic.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.native.layout import (
    MOST_AXES,
    MOST_DEPTH,
    MOST_ROWS,
    TRANSFORMS,
    Axis,
    Field,
    MomentField,
    Recipe,
    RowField,
    SquareField,
    TapField,
    Target,
    UpdateField,
)


class InvalidCall(RuntimeError):
    """A fault of ours. The step is then compiled without kernels."""


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise InvalidCall(fault)


def _typed(dtype: Any, *arrays: Any) -> None:
    _require(all(x.dtype == dtype for x in arrays), "an operand has the wrong dtype")


def _axes(plan: list[int], start: int, count: int) -> list[Axis]:
    """A stored group, which must have `count` positions."""
    axes = [Axis(*plan[at : at + 4]) for at in range(start, start + 4 * MOST_AXES, 4)]
    sizes = [axis.size for axis in axes]
    _require(min(sizes) > 0 and math.prod(sizes) == count, "a group of axes disagrees with its count")
    return axes


def _parts(total: int, part: int, most: float = math.inf) -> int:
    _require(total > 0 and part > 0, "a count is not positive")
    _require(part <= most, "a count overflows a table on the stack")
    return -(-total // part)


def _tasks(plan: list[int], total: int, per_task: int, most: float = math.inf) -> None:
    _require(plan[Field.TASKS] == _parts(plan[total], plan[per_task], most), "the tasks do not tile the work")


def _holds(array: Any, count: int) -> None:
    _require(0 < count <= array.size, "an offset lies outside its array")


def _within(array: Any, axes: Sequence[Axis], side: str, run: int = 1, start: int = 0) -> None:
    """`run` adjacent elements are touched at each position of the axes."""
    moves = [(axis.size - 1) * getattr(axis, side) for axis in axes]
    _require(run > 0 and start + sum(x for x in moves if x < 0) >= 0, "an offset lies outside its array")
    _holds(array, start + sum(x for x in moves if x > 0) + run)


def _adjacent_depth(depth: Sequence[Axis]) -> int:
    """How many of the right operand's elements lie side by side along the depth."""
    run = 1
    for axis in depth:
        if axis.size > 1 and axis.right != run:
            break
        run *= axis.size
    return run


def _product(target: Target, plan: list[int], *arrays: Any) -> None:
    left, right, scale, shift, addend, gate, result = arrays
    _typed(target.dtype, *arrays)
    _require(0 <= plan[Field.TILE] < len(target.registers.tiles), "there is no such tile")
    width = target.registers.tiles[plan[Field.TILE]].vectors * target.lanes
    columns, stride = plan[Field.COLUMNS], plan[Field.COLUMN_STRIDE]
    chunks, panels = _parts(plan[Field.ROWS], plan[Field.ROWS_PER_TASK], MOST_ROWS), _parts(columns, width)
    stacked, spare = divmod(plan[Field.TASKS], chunks * panels)
    is_tiled = (plan[Field.ROW_CHUNKS], plan[Field.PANELS], spare) == (chunks, panels, 0)
    _require(is_tiled, "the tasks do not tile the work")
    _parts(plan[Field.DEPTH], plan[Field.DEPTH_PER_PANEL], MOST_DEPTH)
    batch = _axes(plan, Field.BATCH_AXES, stacked)
    rows = _axes(plan, Field.ROW_AXES, plan[Field.ROWS])
    depth = _axes(plan, Field.DEPTH_AXES, plan[Field.DEPTH])

    _within(left, batch + rows + depth, "left", start=plan[Field.LEFT_START])
    if plan[Field.IS_PACKED]:
        _within(right, [*batch, Axis(panels, right=width * stride)], "right", plan[Field.DEPTH] * width)
    else:
        _within(right, [*batch, *depth, Axis(columns, right=stride)], "right")
        if stride != 1:  # it is then loaded a vector at a time along the depth
            runs = _adjacent_depth(depth), plan[Field.DEPTH_PER_PANEL]
            is_whole = all(run >= plan[Field.DEPTH] or run % target.lanes == 0 for run in runs)
            _require(is_whole, "neither the columns nor whole vectors of the depth are adjacent")
    _within(result, batch + rows, "result", columns)
    for field, operand in [(Field.SCALE, scale), (Field.SHIFT, shift)]:
        if plan[field]:
            _holds(operand, columns)
    for field, operand in [(Field.ADDEND, addend), (Field.GATE, gate)]:
        if plan[field]:
            _within(operand, batch + rows, "result", columns)


def _windows(plan: list[int], image: Any) -> None:
    _tasks(plan, TapField.POSITIONS, TapField.POSITIONS_PER_TASK, MOST_ROWS)
    positions = _axes(plan, TapField.POSITION_AXES, plan[TapField.POSITIONS])
    taps = _axes(plan, TapField.TAP_AXES, plan[TapField.TAPS])
    _within(image, positions + taps, "left", plan[TapField.CHANNELS])


def _depthwise(target: Target, plan: list[int], image: Any, grad: Any, result: Any) -> None:
    _typed(target.dtype, image, grad, result)
    _windows(plan, image)
    _holds(grad, plan[TapField.POSITIONS] * plan[TapField.CHANNELS])
    _holds(result, plan[Field.TASKS] * plan[TapField.TAPS] * plan[TapField.CHANNELS])


def _max_pool(target: Target, plan: list[int], image: Any, result: Any) -> None:
    _typed(target.dtype, image, result)
    _require(plan[TapField.TAPS] <= MOST_ROWS, "a count overflows a table on the stack")
    _windows(plan, image)
    _holds(result, 2 * plan[TapField.POSITIONS] * plan[TapField.CHANNELS])


def _moments(target: Target, plan: list[int], first: Any, second: Any, result: Any) -> None:
    _typed(target.dtype, first, second, result)
    _tasks(plan, MomentField.ROWS, MomentField.ROWS_PER_TASK)
    _require(plan[MomentField.HAS_PRODUCTS] in (0, 1), "a flag that multiplies a count is not 0 or 1")
    for matrix in (first, second):
        _holds(matrix, plan[MomentField.ROWS] * plan[MomentField.COLUMNS])
    _holds(result, plan[Field.TASKS] * 3 * _parts(plan[MomentField.COLUMNS], target.lanes) * target.lanes)


def _winograd(target: Target, plan: list[int], source: Any, result: Any) -> None:
    _typed(target.dtype, source, result)
    _tasks(plan, SquareField.SQUARES, SquareField.SQUARES_PER_TASK)
    _require(0 <= plan[SquareField.TRANSFORM] < len(TRANSFORMS), "there is no such transform")
    written, read = list(TRANSFORMS.values())[plan[SquareField.TRANSFORM]].shape
    squares = _axes(plan, SquareField.AXES, plan[SquareField.SQUARES])
    for array, side, size in [(source, "left", read), (result, "result", written)]:
        square = [Axis(size, *plan[at + 1 : at + 4]) for at in (SquareField.DOWN, SquareField.ACROSS)]
        _within(array, squares + square, side, plan[SquareField.CHANNELS])


def _rows(target: Target, plan: list[int], table: Any, indices: Any, result: Any) -> None:
    """The indices are known only to the run, so the caller clips them to the table's length."""
    _typed(target.dtype, table, result)
    _typed(np.int64, indices)
    _tasks(plan, RowField.ROWS, RowField.ROWS_PER_TASK)
    _require(plan[RowField.WIDTH] >= target.lanes, "a row is shorter than a vector")
    _holds(table, table.shape[0] * plan[RowField.WIDTH])
    _holds(indices, plan[RowField.ROWS])
    _holds(result, plan[RowField.ROWS] * plan[RowField.WIDTH])


def _update(target: Target, plan: list[int], *arrays: Any) -> None:
    recipe = target.kernel
    assert isinstance(recipe, Recipe)
    *inputs, wanted, _ = arrays
    _typed(target.dtype, *inputs)
    _typed(np.bool_, wanted)
    _holds(wanted, 1)
    _tasks(plan, UpdateField.ELEMENTS, UpdateField.ELEMENTS_PER_TASK)
    for position, (array, is_array) in enumerate(zip(inputs, recipe.is_array)):
        is_written = position < len(recipe.results)
        _holds(array, plan[UpdateField.ELEMENTS] if is_array or is_written else 1)


_CHECKS: dict[str, tuple[Callable[..., None], int, int]] = {
    "product": (_product, Field.DEPTH_AXES + 4 * MOST_AXES, 6),
    "depthwise": (_depthwise, TapField.TAP_AXES + 4 * MOST_AXES, 2),
    "max_pool": (_max_pool, TapField.TAP_AXES + 4 * MOST_AXES, 1),
    "moments": (_moments, max(MomentField) + 1, 2),
    "winograd": (_winograd, SquareField.AXES + 4 * MOST_AXES, 1),
    "rows": (_rows, max(RowField) + 1, 2),
}
"""With the length of the kernel's description, and the number of its other operands."""


def check_call(target: Target, description: np.ndarray, operands: Sequence[Any], result: Any) -> None:
    """The operands and the result need only a shape, a size and a dtype."""
    if isinstance(target.kernel, str):
        check, length, count = _CHECKS[target.kernel]
    else:
        check, length, count = _update, max(UpdateField) + 1, len(target.kernel.is_array) + 1
    try:
        _typed(np.int64, description)
        _require(description.shape == (length,), "the description has the wrong length")
        _require(len(operands) == count, "the number of operands is wrong")
        check(target, description.tolist(), *operands, result)
    except InvalidCall as error:
        types = ", ".join(f"{x.dtype}{list(x.shape)}" for x in (*operands, result))
        raise InvalidCall(f"{target.name} cannot be called on {types}: {error}") from None
