"""Generates the function that sums, for each tap and channel, image times gradient over some positions."""

from typing import Any

from stillflow.native.layout import MOST_ROWS, TapField
from stillflow.native.offsets_kernel import LEFT, offset_in, offsets_function, offsets_table
from stillflow.native.writing import I64, Code, Int, Vectors


def depthwise_task(module: Any, v: Vectors) -> Any:
    """Takes the description, the padded image, the gradient, the result and the chunk's number."""
    offsets = offsets_function(module)
    code = Code(module, "task", [I64, v.element, v.element, v.element, Int])
    plan, image, grad, result, chunk = code.arguments
    channels, start = plan[TapField.CHANNELS], chunk * plan[TapField.POSITIONS_PER_TASK]
    count = (plan[TapField.POSITIONS] - start).at_most(plan[TapField.POSITIONS_PER_TASK])
    positions, total = offsets_table(code, MOST_ROWS), code.local(v.type)
    code.invoke(offsets, plan + TapField.POSITION_AXES, LEFT, start, count, positions)
    with code.counting(plan[TapField.TAPS]) as tap:
        seen = image + offset_in(plan + TapField.TAP_AXES, LEFT, tap)
        with code.counting(channels, v.lanes) as channel:
            mask, total[0] = v.first(code, channels - channel), v.zero
            with code.counting(count) as at:
                factors = (seen + positions[at], grad + (start + at) * channels)
                x, y = (v.load(code, factor + channel, mask) for factor in factors)
                total[0] = code.fadd(total[0], code.fmul(x, y))
            v.store(code, total[0], result + ((chunk * plan[TapField.TAPS] + tap) * channels + channel), mask)
    code.ret_void()
    return code.function
