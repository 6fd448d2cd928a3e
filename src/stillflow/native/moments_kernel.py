"""Generates the function that sums the columns of one chunk of rows, in two matrices of one shape.

It then sums the products of their deviations from the chunk's own means, while the chunk is in the cache.
"""

from typing import Any

from stillflow.native.layout import MomentField
from stillflow.native.writing import I64, Code, Int, Pointer, Vectors


def moments_task(module: Any, v: Vectors) -> Any:
    """Takes the description, the matrices, the result and the chunk's number."""
    code = Code(module, "task", [I64, v.element, v.element, v.element, Int])
    plan, first, second, result, chunk = code.arguments
    columns, start = plan[MomentField.COLUMNS], chunk * plan[MomentField.ROWS_PER_TASK]
    rows = (plan[MomentField.ROWS] - start).at_most(plan[MomentField.ROWS_PER_TASK])
    width = (columns + (v.lanes - 1)) // v.lanes
    sums = [result + (chunk * 3 + part) * width * v.lanes for part in range(3)]

    def elements(row: Int, vector: Int) -> list[Any]:
        offset, mask = (start + row) * columns + vector * v.lanes, v.first(code, columns - vector * v.lanes)
        return [v.load(code, matrix + offset, mask) for matrix in (first, second)]

    # Nothing in XLA's interface promises that a result is aligned to a whole vector.
    def get(total: Pointer, vector: Int) -> Any:
        return v.whole(code, total + vector * v.lanes)

    def put(total: Pointer, vector: Int, value: Any) -> None:
        code.store(value, (total + vector * v.lanes).value, align=1)

    with code.counting(width * 3) as vector:
        put(sums[0], vector, v.zero)
    with code.counting(rows) as row, code.counting(width) as vector:
        for total, values in zip(sums, elements(row, vector)):
            put(total, vector, code.fadd(get(total, vector), values))
    factor = v.splat(code, code.fdiv(v.element(-1), code.sitofp(rows.value, v.element)))
    with code.counting(rows * plan[MomentField.HAS_PRODUCTS]) as row, code.counting(width) as vector:
        pairs = zip(sums, elements(row, vector))
        deviations = [v.multiply_add(code, get(total, vector), factor, values) for total, values in pairs]
        put(sums[2], vector, v.multiply_add(code, deviations[0], deviations[1], get(sums[2], vector)))
    code.ret_void()
    return code.function
