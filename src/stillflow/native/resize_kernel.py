"""Generates the function that resizes images bilinearly, with a pixel's channels in one vector.

It rounds as the NumPy kernel does, step for step, so that the two agree to the last bit.
"""

import math
from typing import Any

from llvmlite import ir

from stillflow.native.writing import I64, Code, Int, Pointer, splat

_FLOAT = ir.FloatType()
# One AVX register of floats. A wider pixel is done in parts.
_MOST_LANES = 8


def add_resize(module: Any, from_bytes: bool, channels: int) -> None:
    """`resize` takes the images, the result, their number, and each axis's taps, weights and two sizes."""
    element = ir.IntType(8) if from_bytes else _FLOAT
    code = Code(module, "resize", [element, _FLOAT, Int, *[I64, _FLOAT, Int, Int] * 2])
    images, result, batch, row_taps, row_weights, height, rows = code.arguments[:7]
    column_taps, column_weights, width, columns = code.arguments[7:]

    def pixel(address: Pointer, lanes: int) -> Any:
        values = code.load(address.value, align=1, typ=ir.VectorType(element, lanes))
        return code.uitofp(values, ir.VectorType(_FLOAT, lanes)) if from_bytes else values

    def blend(first: Any, second: Any, fraction: Any) -> Any:
        return code.fadd(code.fmul(code.fsub(second, first), fraction), first)

    def fill_row(target: Pointer, lines: list[Pointer], fraction: Any, lanes: int) -> None:
        down = splat(code, fraction, lanes)
        with code.counting(columns) as column:
            sides = [column_taps[column * 2 + tap] * channels for tap in range(2)]
            across = splat(code, column_weights[column * 2 + 1], lanes)
            with code.counting(channels, lanes) as start:
                left, right = ([pixel(line + side + start, lanes) for line in lines] for side in sides)
                above, below = (blend(*pair, across) for pair in zip(left, right))
                code.store(blend(above, below, down), (target + column * channels + start).value, align=1)

    exact = channels if channels <= _MOST_LANES else math.gcd(channels, _MOST_LANES)
    with code.counting(batch) as image, code.counting(rows) as row:
        above, below = (row_taps[row * 2 + tap] for tap in range(2))
        lines = [images + (image * height + line) * width * channels for line in (above, below)]
        place = result + (image * rows + row) * columns * channels, lines, row_weights[row * 2 + 1]
        if channels != 3:
            fill_row(*place, exact)
        else:  # four lanes are faster, but reach into the next pixel, which the last rows do not have
            with code.if_else(code.and_(below < height - 1, row < rows - 1)) as (inside, at_the_end):
                with inside:
                    fill_row(*place, 4)
                with at_the_end:
                    fill_row(*place, exact)
    code.ret_void()
