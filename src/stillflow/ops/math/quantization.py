"""Rounding floats to a few levels: in name only, for training, or into the quantized types."""

from typing import Any

import numpy as np

from stillflow.base import dtypes, shapes
from stillflow.base.dtypes import DType
from stillflow.base.shapes import Shape
from stillflow.graph.emit import emit
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery, same_as_input

_FAKE = [f"FakeQuantWithMinMax{limits}" for limits in ("Args", "Vars", "VarsPerChannel")]
_ROUND_TRIPS = [f"QuantizeAndDequantize{version}" for version in ("", "V2", "V3")]


def _round_half_away(k: Kernel, x: Array) -> Array:
    whole = k.xp.trunc(x)
    return whole + k.xp.trunc(2 * (x - whole))


def _levels(k: Kernel, limits: tuple[Array, ...]) -> tuple[Array, Array, Array, Array]:
    """The lowest and highest level, moved so that zero is one, their spacing, and whether they are unset."""
    low, high = limits or (np.float32(k.attrs["min"]), np.float32(k.attrs["max"]))
    if not limits:
        k.check(low < high, f"min has to be smaller than max, was: {low} >= {high}")
    k.check(2 <= k.attrs["num_bits"] <= 16, "num_bits must be between 2 and 16, inclusive")
    first, last = int(k.attrs["narrow_range"]), 2 ** k.attrs["num_bits"] - 1
    step = (high - low) / np.float32(last - first)
    zero = _round_half_away(k, k.xp.clip(first - low / step, first, last))
    return (first - zero) * step, (last - zero) * step, step, (low == 0) & (high == 0)


def _fake_shapes(s: ShapeQuery) -> list[Shape]:
    values = s.shapes[: 1 + s.op.type.endswith("Gradient")]
    shape = shapes.merge(*values)
    limits = (shapes.dim_at(shapes.with_rank_at_least(shape, 1), -1),) if "PerChannel" in s.op.type else ()
    return [shape, *[shapes.merge(limits, *s.shapes[len(values) :])] * 2]


@kernel(*_FAKE, shape=_fake_shapes)
def _fake(k: Kernel, x: Array, *limits: Array) -> Array:
    low, high, step, is_unset = _levels(k, limits)
    shifted = k.xp.clip(x, low, high) - low
    level = k.xp.floor((shifted / step if limits else shifted * (1 / step)) + 0.5)
    return k.xp.where(is_unset, 0, level * step + low)


@kernel(*(f"{op_type}Gradient" for op_type in _FAKE), shape=_fake_shapes)
def _fake_backward(k: Kernel, grad: Array, x: Array, *limits: Array) -> list[Array]:
    low, high, _, is_unset = _levels(k, limits)
    below, above = (x < low) & ~is_unset, (x > high) & ~is_unset
    axes = tuple(range(x.ndim - low.ndim))
    return [grad * ~(below | above), *((grad * side).sum(axes) for side, _ in zip((below, above), limits))]


@gradient(*_FAKE)
def _fake_gradient(op: Operation, grad: Any) -> Any:
    attrs = {key: op.attrs[key] for key in op.signature.attr_types}
    return emit(f"{op.type}Gradient", grad, *op.inputs, **attrs)


def _symmetric_scale(k: Kernel, low: Array, high: Array, first: int, last: int) -> Array:
    """The largest factor that keeps [low, high] within [first, last]."""
    largest = np.finfo(np.float32).max
    for_low = k.xp.where(first * low > 0, first / low, largest)
    return k.xp.minimum(for_low, k.xp.where(last * high > 0, last / high, largest))


@kernel(*_ROUND_TRIPS, shape=same_as_input, static=("num_bits",))
def _round_trip(k: Kernel, x: Array, *given: Array) -> Array:
    bits = int(given[2]) if len(given) > 2 else k.attrs["num_bits"]
    last = 2 ** (bits - k.attrs["signed_input"]) - 1
    first = -last - 1 + k.attrs.get("narrow_range", False) if k.attrs["signed_input"] else 0
    if k.attrs["range_given"]:
        low, high = given[:2] or (np.float32(k.attrs["input_min"]), np.float32(k.attrs["input_max"]))
        k.check(low <= high, "Invalid range: input_min > input_max")
    else:
        low, high = x.min(), x.max()
    scale = _symmetric_scale(k, low, high, first, last)
    scaled = k.xp.clip(x * scale, first, last) if k.attrs["range_given"] else x * scale
    return (k.xp.floor(scaled + 0.5) if k.attrs.get("round_mode") == "HALF_UP" else k.xp.rint(scaled)) / scale


gradient(*_ROUND_TRIPS)(lambda op, grad: [grad, *[None] * (len(op.inputs) - 1)])


def _with_limits(s: ShapeQuery) -> list[Shape]:
    return [s.shapes[0], *(shapes.with_rank(shape, 0) for shape in s.shapes[1:])]


def _integer_range(dtype: DType) -> np.iinfo:
    return np.iinfo(dtype.numpy[0])


@kernel("QuantizeV2", shape=_with_limits, host=True)
def _quantize(k: Kernel, x: np.ndarray, low: Any, high: Any) -> list[np.ndarray]:
    k.check(low <= high, "input_max_range must be larger than input_min_range.")
    codes, mode = _integer_range(k.attrs["T"]), k.attrs["mode"]
    margin, low = max(1, abs(low), abs(high)) / 100, min(low, np.float32(0))
    high = max(high, low + margin, np.float32(0))
    scale = np.float32((codes.max - codes.min) / (high - low))
    if mode == "SCALED":
        scale = _symmetric_scale(k, low, high, codes.min, codes.max)
        low, high, scaled = codes.min / scale, codes.max / scale, x * scale
    elif mode == "MIN_FIRST":
        scaled = _round_half_away(k, x * scale) - _round_half_away(k, low * scale) + codes.min
    else:
        scaled = (x - low) * scale + codes.min
    rounded = np.rint(scaled) if k.attrs["round_mode"] == "HALF_TO_EVEN" else _round_half_away(k, scaled)
    result = np.clip(rounded.astype(np.float64), codes.min, codes.max).astype(codes.dtype)
    return [result.view(k.attrs["T"].numpy), low, high]


@kernel("Dequantize", shape=_with_limits, host=True)
def _dequantize(k: Kernel, x: np.ndarray, low: Any, high: Any) -> np.ndarray:
    codes = _integer_range(dtypes.as_dtype(x.dtype))
    values, step = x.view(codes.dtype).astype(np.float64), (high - low) / (codes.max - codes.min)
    if k.attrs["mode"] == "SCALED":
        return values * max(low / codes.min if codes.min else 0, high / codes.max)
    if k.attrs["mode"] == "MIN_FIRST" and step:
        low = _round_half_away(k, low / step) * step
    return low + (values - codes.min) * step
