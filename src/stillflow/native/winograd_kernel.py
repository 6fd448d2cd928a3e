"""Generates the function that takes small squares of channel vectors to or from Winograd's domain."""

from typing import Any

import numpy as np

from stillflow.native.layout import TRANSFORMS, SquareField
from stillflow.native.offsets_kernel import LEFT, RESULT, offset_in
from stillflow.native.writing import I64, Code, Int, Vectors


def _combined(code: Code, v: Vectors, matrix: np.ndarray, values: list[Any]) -> list[Any]:
    results = []
    for row in matrix:
        first, *others = (code.fmul(x, v.constant(factor)) for x, factor in zip(values, row) if factor)
        for term in others:
            first = code.fadd(first, term)
        results.append(first)
    return results


def winograd_task(module: Any, v: Vectors) -> Any:
    """Takes the description, the source, the result, and the number of a run of squares."""
    code = Code(module, "task", [I64, v.element, v.element, Int])
    plan, source, result, task = code.arguments
    channels, start = plan[SquareField.CHANNELS], task * plan[SquareField.SQUARES_PER_TASK]
    down, across = (
        [plan[axis + part] for part in (LEFT, RESULT)] for axis in (SquareField.DOWN, SquareField.ACROSS)
    )
    with code.counting(
        (plan[SquareField.SQUARES] - start).at_most(plan[SquareField.SQUARES_PER_TASK])
    ) as square:
        here = source + offset_in(plan + SquareField.AXES, LEFT, start + square)
        there = result + offset_in(plan + SquareField.AXES, RESULT, start + square)
        for number, matrix in enumerate(TRANSFORMS.values()):
            with (
                code.if_then(plan[SquareField.TRANSFORM].equals(number)),
                code.counting(channels, v.lanes) as channel,
            ):
                mask, sides = v.first(code, channels - channel), range(matrix.shape[1])
                rows = [
                    [v.load(code, here + (channel + down[0] * i + across[0] * j), mask) for j in sides]
                    for i in sides
                ]
                columns = zip(*(_combined(code, v, matrix, row) for row in rows))
                for j, column in enumerate(columns):
                    for i, value in enumerate(_combined(code, v, matrix, list(column))):
                        v.store(code, value, there + (channel + down[1] * i + across[1] * j), mask)
    code.ret_void()
    return code.function
