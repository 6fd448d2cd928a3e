"""Generates the function that scales, shifts, adds to and rectifies a product's tile, still in the cache."""

import math
from typing import Any

from stillflow.native.layout import Field
from stillflow.native.writing import I64, Code, Int, Vectors, prefetch


def finish_function(module: Any, v: Vectors) -> Any:
    """`later_rows` are those of the next tile. The four operands follow `Finish`."""
    code = Code(module, "finish", [I64, v.element, I64, I64, Int, Int, *[v.element] * 4])
    code.function.attributes.add("noinline")
    plan, result, rows, later_rows, count, columns, scale, shift, addend, gate = code.arguments

    def either(field: Field, present: Any, absent: float) -> Any:
        return code.select(plan[field] > 0, present, v.constant(absent))

    # No comparison with NaN holds, so NaN is no limit, and passes through any.
    floor, ceiling = either(Field.FLOOR, v.zero, math.nan), either(Field.CEILING, v.constant(6), math.nan)
    has_addend, has_gate, value = plan[Field.ADDEND] > 0, plan[Field.GATE] > 0, code.local(v.type)
    with code.counting(columns, v.lanes) as column:
        mask = v.first(code, columns - column)
        factors, offsets = (
            either(
                field, v.load(code, vector + column, v.first(code, plan[field] * (columns - column))), absent
            )
            for field, vector, absent in [(Field.SCALE, scale, 1.0), (Field.SHIFT, shift, -0.0)]
        )
        with code.counting(count) as row:
            at, later = rows[row] + column, later_rows[row] + column
            value[0] = v.multiply_add(code, v.load(code, result + at, mask), factors, offsets)
            with code.if_then(has_addend):
                prefetch(code, addend + later)
                value[0] = code.fadd(value[0], v.load(code, addend + at, mask))
            for operator, limit in [("<", floor), (">", ceiling)]:
                value[0] = code.select(code.fcmp_ordered(operator, value[0], limit), limit, value[0])
            with code.if_then(has_gate):
                prefetch(code, gate + later)
                is_open = code.fcmp_ordered(">", v.load(code, gate + at, mask), v.zero)
                value[0] = code.fmul(value[0], code.select(is_open, v.constant(1), v.zero))
            v.store(code, value[0], result + at, mask)
    code.ret_void()
    return code.function
