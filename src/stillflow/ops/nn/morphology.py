"""Grayscale dilation: the maximum, over a window, of the image plus the filter."""

import functools

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.emit import emit
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.nn import selection, windows
from stillflow.ops.nn.numerics import lowest, lowest_finite
from stillflow.ops.nn.windows import Window


def _dilation_shape(s: ShapeQuery) -> Shape:
    batch, height, width, channels = windows.image_shape(s)
    *sizes, depth = shapes.with_rank(s.shapes[1], 3)
    return (
        batch,
        *windows.output_sizes(s, (height, width), tuple(sizes)),
        shapes.merge_dims(channels, depth),
    )


def _window(k: Kernel, x: Array, heights: Array) -> Window:
    windows.check_spatial_only(k.op, "strides", "rates")
    return Window(k, x.shape, heights.shape[:2])


def _candidates(window: Window, x: Array, heights: Array) -> list[Array]:
    """For each tap, the image plus the filter, or the lowest value outside the image."""
    xp = window.k.xp
    inside = window.taps(xp.ones((1, *x.shape[1:3], 1), bool), False)
    raises = heights.reshape(window.tap_count, 1, 1, 1, -1)
    return [
        xp.where(real, tap + by, lowest(x.dtype)) for real, tap, by in zip(inside, window.taps(x), raises)
    ]


@kernel("Dilation2D", shape=_dilation_shape)
def _dilation(k: Kernel, x: Array, heights: Array) -> Array:
    window = _window(k, x, heights)
    if window.is_empty:
        return k.xp.zeros(window.output_shape(), x.dtype)
    return functools.reduce(k.xp.fmax, _candidates(window, x, heights), lowest_finite(x.dtype))


@gradient("Dilation2D")
def _dilation_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    attrs = windows.window_attrs(op)
    return [emit(f"Dilation2DBackprop{by}", *op.inputs, grad, **attrs) for by in ("Input", "Filter")]


def _backprop_shape(s: ShapeQuery) -> Shape:
    shapes.merge(_dilation_shape(s), s.shapes[2])
    return s.shapes[0 if s.op.type.endswith("Input") else 1]


@kernel("Dilation2DBackpropInput", "Dilation2DBackpropFilter", shape=_backprop_shape)
def _dilation_backprop(k: Kernel, x: Array, heights: Array, grad: Array) -> Array:
    window, by_input = _window(k, x, heights), k.op.type.endswith("Input")
    if window.is_empty:
        return k.xp.zeros_like(x if by_input else heights)
    candidates = k.xp.fmax(k.xp.stack(_candidates(window, x, heights)), lowest_finite(x.dtype))
    winners = candidates.argmax(axis=0)
    if by_input:
        return selection.route(window, winners, grad)
    sums = [k.xp.where(winners == tap, grad, 0).sum(axis=(0, 1, 2)) for tap in range(window.tap_count)]
    return k.xp.stack(sums).reshape(heights.shape)
