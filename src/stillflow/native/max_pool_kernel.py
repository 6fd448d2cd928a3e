"""Generates the function that finds the maxima of some windows, and the taps that hold them."""

import math
from typing import Any

from stillflow.native.layout import MOST_ROWS, TapField
from stillflow.native.offsets_kernel import LEFT, offsets_function, offsets_table
from stillflow.native.writing import I64, Code, Int, Vectors


def max_pool_task(module: Any, v: Vectors) -> Any:
    """Takes the description, the padded image, the result (maxima, then winners) and the chunk's number."""
    offsets = offsets_function(module)
    code = Code(module, "task", [I64, v.element, v.element, Int])
    plan, image, maxima, chunk = code.arguments
    channels, tap_count = plan[TapField.CHANNELS], plan[TapField.TAPS]
    start, winners = chunk * plan[TapField.POSITIONS_PER_TASK], maxima + plan[TapField.POSITIONS] * channels
    count = (plan[TapField.POSITIONS] - start).at_most(plan[TapField.POSITIONS_PER_TASK])
    positions, taps = offsets_table(code, MOST_ROWS), offsets_table(code, MOST_ROWS)
    best, winner, number = (code.local(v.type) for _ in range(3))
    code.invoke(offsets, plan + TapField.POSITION_AXES, LEFT, start, count, positions)
    code.invoke(offsets, plan + TapField.TAP_AXES, LEFT, 0, tap_count, taps)
    with code.counting(count) as at, code.counting(channels, v.lanes) as channel:
        corner, mask = image + (positions[at] + channel), v.first(code, channels - channel)
        first = v.load(code, corner, mask)
        starts_with_nan = code.fcmp_unordered("uno", first, first)
        best[0] = code.select(starts_with_nan, v.constant(-math.inf), first)
        winner[0], number[0] = v.zero, v.zero
        with code.counting(tap_count - 1) as tap:
            value, number[0] = v.load(code, corner + taps[tap + 1], mask), code.fadd(number[0], v.constant(1))
            is_greater = code.fcmp_ordered(">", value, best[0])
            winner[0] = code.select(is_greater, number[0], winner[0])
            best[0] = code.select(is_greater, value, best[0])
        winner[0] = code.select(starts_with_nan, v.zero, winner[0])
        for target, found in ((maxima, best), (winners, winner)):
            v.store(code, found[0], target + ((start + at) * channels + channel), mask)
    code.ret_void()
    return code.function
