"""Generates the function that copies a run of a table's rows, picked by their indices."""

from typing import Any

from stillflow.native.layout import RowField
from stillflow.native.writing import I64, Code, Int, Vectors, prefetch

# In rows: far enough for a line to arrive in time, near enough to miss few at the start of a task.
_AHEAD = 12


def rows_task(module: Any, v: Vectors) -> Any:
    """Takes the description, the table, indices that are in range, the result and the task's number."""
    code = Code(module, "task", [I64, v.element, I64, v.element, Int])
    plan, table, indices, result, task = code.arguments
    width, start = plan[RowField.WIDTH], task * plan[RowField.ROWS_PER_TASK]
    count = (plan[RowField.ROWS] - start).at_most(plan[RowField.ROWS_PER_TASK])
    with code.counting(count) as step:
        source = table + indices[start + step] * width
        later = table + indices[start + (step + _AHEAD).at_most(count - 1)] * width
        target = result + (start + step) * width
        with code.counting(width, v.lanes) as column:
            at = column.at_most(width - v.lanes)
            prefetch(code, later + at)
            code.store(v.whole(code, source + at), (target + at).value, align=1)
    code.ret_void()
    return code.function
