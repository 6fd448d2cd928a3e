"""Generates the code that finds an operand's elements, from the axes in a description."""

from typing import Any

from llvmlite import ir

from stillflow.native.layout import MOST_AXES
from stillflow.native.writing import I64, Code, Int, Pointer, splat

LEFT, RIGHT, RESULT = 1, 2, 3
# Offsets in one store. More would fill long runs sooner, and waste more on short ones.
_AT_ONCE = 8


def offset_in(axes: Pointer, operand: Int | int, index: Int) -> Int:
    """Where an operand's element lies, given its position in a group of axes."""
    terms = []
    for axis in range(MOST_AXES):
        size, stride = axes[4 * axis], (axes + 4 * axis)[operand]
        terms.append(index % size * stride)
        index = index // size
    return sum(terms[1:], terms[0])


def offsets_table(code: Code, size: int) -> Pointer:
    """With room for the last vector of offsets to overrun."""
    return code.local(I64, size + _AT_ONCE)


def offsets_function(module: Any) -> Any:
    """Lists the offsets of `count` positions. It divides only once for each run of the innermost axis."""
    code = Code(module, "offsets", [I64, Int, Int, Int, I64])
    axes, operand, start, count, table = code.arguments
    done = code.local(I64)
    done[0] = 0
    with code.forever() as go_on_if:
        go_on_if((filled := done[0]) < count)
        first, stride = offset_in(axes, operand, start + filled), axes[operand]
        run = (axes[0] - (start + filled) % axes[0]).at_most(count - filled)
        steps = ir.Constant(ir.VectorType(I64, _AT_ONCE), list(range(_AT_ONCE)))
        steps = code.mul(steps, splat(code, stride.value, _AT_ONCE))
        with code.counting(run, _AT_ONCE) as step:
            values = code.add(steps, splat(code, (first + step * stride).value, _AT_ONCE))
            code.store(values, (table + (filled + step)).value, align=8)
        done[0] = filled + run
    code.ret_void()
    return code.function
