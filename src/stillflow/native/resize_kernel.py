"""Generates the function that resizes images bilinearly, with a pixel's channels in one vector.

It rounds as the NumPy kernel does, step for step, so that the two agree to the last bit.
"""

import math
from typing import Any

from llvmlite import ir

from stillflow.native.writing import I64, Code, Int, Pointer, splat

_FLOAT = ir.FloatType()
_MOST_LANES = 8


def add_resize(module: Any, from_bytes: bool, channels: int) -> None:
    """`resize` takes the images, the result, and for each axis its taps, their weights and both sizes."""
    element = ir.IntType(8) if from_bytes else _FLOAT
    lanes = channels if channels <= _MOST_LANES else math.gcd(channels, _MOST_LANES)
    code = Code(module, "resize", [element, _FLOAT, Int, *[I64, _FLOAT, Int, Int] * 2])
    images, result, batch, row_taps, row_weights, height, rows = code.arguments[:7]
    column_taps, column_weights, width, columns = code.arguments[7:]

    def pixel(address: Pointer) -> Any:
        values = code.load(address.value, align=1, typ=ir.VectorType(element, lanes))
        return code.uitofp(values, ir.VectorType(_FLOAT, lanes)) if from_bytes else values

    def blend(first: Any, second: Any, fraction: Any) -> Any:
        return code.fadd(code.fmul(code.fsub(second, first), fraction), first)

    with code.counting(batch) as image, code.counting(rows) as row:
        lines = [images + (image * height + row_taps[row * 2 + tap]) * width * channels for tap in range(2)]
        target = result + (image * rows + row) * columns * channels
        down = splat(code, row_weights[row * 2 + 1], lanes)
        with code.counting(columns) as column:
            left, right = (column_taps[column * 2 + tap] * channels for tap in range(2))
            across = splat(code, column_weights[column * 2 + 1], lanes)
            with code.counting(channels, lanes) as start:
                above, below = (blend(pixel(x + start + left), pixel(x + start + right), across) for x in lines)
                code.store(blend(above, below, down), (target + column * channels + start).value, align=1)
    code.ret_void()
