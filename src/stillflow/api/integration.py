"""`tf.contrib.integrate`: ordinary differential equations, by Runge-Kutta methods."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from stillflow.api.array.joining import concat
from stillflow.api.assertions import assert_less, assert_positive
from stillflow.api.control_flow.loops import while_loop
from stillflow.api.control_flow.tensor_array import TensorArray
from stillflow.api.grouping import with_dependencies
from stillflow.api.math.clipping import clip_by_value
from stillflow.api.math.reductions import reduce_mean
from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.basics import cast, size_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

Slope = Callable[[Tensor, Tensor], Any]


def _tableau(text: str) -> list[list[float]]:
    """A line for each later stage with its weights for the slopes before it, and last the step's own."""
    return [[], *([float(Fraction(weight)) for weight in line.split()] for line in text.strip().splitlines())]


_FIXED = {
    "midpoint": _tableau("""
        1/2
        0    1
    """),
    "rk4": _tableau("""
        1/2
        0    1/2
        0    0    1
        1/6  1/3  1/3  1/6
    """),
}
# Dormand and Prince, "A family of embedded Runge-Kutta formulae" (1980): the pair RK5(4)7M.
_DORMAND_PRINCE = _tableau("""
    1/5
    3/40        9/40
    44/45       -56/15       32/9
    19372/6561  -25360/2187  64448/6561  -212/729
    9017/3168   -355/33      46732/5247  49/176    -5103/18656
    35/384      0            500/1113    125/192   -2187/6784   11/84
""")
# Its fifth-order step less its fourth-order one.
_ERROR = [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40]


@dataclasses.dataclass(frozen=True)
class _StepControl:
    first_step: float | None = None
    safety: float = 0.9
    ifactor: float = 10.0
    dfactor: float = 0.2
    max_num_steps: int = 1000


def _change(weights: Sequence[float], slopes: Sequence[Tensor], dt: Tensor) -> Any:
    terms = [weight * slope for weight, slope in zip(weights, slopes) if weight]
    return cast(dt, terms[0].dtype) * sum(terms[1:], terms[0]) if terms else 0


def _slopes(func: Slope, stages: Sequence[Sequence[float]], y: Tensor, t: Tensor, dt: Tensor) -> list[Tensor]:
    slopes: list[Tensor] = []
    for weights in stages:
        slope = func(y + _change(weights, slopes, dt), t + sum(weights) * dt)
        slopes.append(convert_to_tensor(slope, y.dtype.base_dtype))
    return slopes


def _problem(y0: Any, t: Any) -> tuple[Tensor, Tensor]:
    y0, t = convert_to_tensor(y0, name="y0"), convert_to_tensor(t, name="t", dtype_hint=dtypes.float64)
    if not (y0.dtype.is_floating or y0.dtype.is_complex) or not t.dtype.is_floating:
        raise TypeError(f"y0 and t must be floats, not {y0.dtype.name} and {t.dtype.name}.")
    return y0, with_dependencies([assert_positive(t[1:] - t[:-1], message="t must be increasing")], t)


def _at_each_time(
    advance: Callable[..., Sequence[Any]], y0: Tensor, t: Tensor, extras: Sequence[Any] = ()
) -> tuple[Tensor, list[Tensor]]:
    """`advance(y, start, end, *extras)` gives `y` at the end, and the new extras, whose shapes may change."""

    def step(index: Tensor, solution: Any, y: Tensor, *rest: Tensor) -> list[Any]:
        y, *changed = advance(y, t[index - 1], t[index], *rest)
        return [index + 1, solution.write(index, y), y, *changed]

    count, loose = size_of(t), TensorShape(None)
    start = [1, TensorArray(y0.dtype.base_dtype, count).write(0, y0), y0, *extras]
    shapes = [TensorShape([]), loose, y0.shape, *[loose] * len(extras)]
    _, solution, _, *rest = while_loop(lambda index, *_: index < count, step, start, shapes)
    result = solution.stack()
    result.set_shape(t.shape.concatenate(y0.shape))
    return result, rest


def odeint_fixed(
    func: Slope, y0: Any, t: Any, dt: Any = None, method: str = "rk4", name: str | None = None
) -> Tensor:
    """One step to each time, or with `dt` equal steps of at most that length."""
    if method not in _FIXED:
        raise ValueError(f"method must be one of {sorted(_FIXED)}, not {method!r}.")
    *stages, weights = _FIXED[method]

    def advance(y: Tensor, start: Tensor, end: Tensor) -> list[Tensor]:
        longest = end - start if dt is None else convert_to_tensor(dt, dtype_hint=end.dtype)
        count = raw.Ceil((end - start) / cast(longest, end.dtype))
        length = (end - start) / count

        def step(done: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
            return done + 1, y + _change(
                weights, _slopes(func, stages, y, start + done * length, length), length
            )

        return [while_loop(lambda done, _: done < count, step, (raw.ZerosLike(count), y))[1]]

    with name_scope(name, "odeint_fixed", [y0, t]):
        return _at_each_time(advance, *_problem(y0, t))[0]


def odeint(
    func: Slope,
    y0: Any,
    t: Any,
    rtol: Any = 1e-06,
    atol: Any = 1e-12,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    full_output: bool = False,
    name: str | None = None,
) -> Any:
    """Dormand and Prince's method, with steps that adapt to the error and stop at each of the times."""
    if method not in (None, "dopri5") or (options and method is None):
        raise ValueError(
            f"method must be 'dopri5', and must be named for options to apply. It is {method!r}."
        )
    control = _StepControl(**options or {})

    def advance(y: Tensor, start: Tensor, end: Tensor, *extras: Tensor) -> list[Tensor]:
        def attempt(
            now: Tensor, tries: Tensor, y: Tensor, dt: Tensor, points: Tensor, ratios: Tensor
        ) -> list[Tensor]:
            enough = assert_less(tries, control.max_num_steps, message="max_num_steps exceeded")
            then = raw.Minimum(now + with_dependencies([enough], dt), end)
            slopes = _slopes(func, _DORMAND_PRINCE, y, now, then - now)
            moved = y + _change(_DORMAND_PRINCE[-1], slopes, then - now)
            allowed = atol + rtol * raw.Maximum(abs(y), abs(moved))
            squares = raw.Square(abs(_change(_ERROR, slopes, then - now)) / allowed)
            ratio = raw.StopGradient(cast(raw.Sqrt(reduce_mean(squares)), now.dtype))
            growth = clip_by_value(control.safety * ratio**-0.2, control.dfactor, control.ifactor)
            is_good = ratio <= 1
            # A step that was cut short by the next time says nothing against the longer one.
            dt = raw.Select(is_good & (then >= end), dt, raw.StopGradient(then - now) * growth)
            notes = (
                [concat([points, [then]], 0), concat([ratios, [ratio]], 0)]
                if full_output
                else [points, ratios]
            )
            return [raw.Select(is_good, then, now), tries + 1, raw.Select(is_good, moved, y), dt, *notes]

        shapes = [start.shape, TensorShape([]), y.shape, *[TensorShape(None)] * len(extras)]
        return while_loop(lambda now, *_: now < end, attempt, [start, 0, y, *extras], shapes)[2:]

    with name_scope(name, "odeint", [y0, t]):
        y0, t = _problem(y0, t)
        first = convert_to_tensor(control.first_step or 1.0, t.dtype.base_dtype)
        solution, (_, points, ratios) = _at_each_time(advance, y0, t, [first, t[:0], t[:0]])
        evaluations = len(_DORMAND_PRINCE) * size_of(points)
        info = {"num_func_evals": evaluations, "integrate_points": points, "error_ratio": ratios}
        return (solution, info) if full_output else solution
