"""Convolution and its transposes as contractions over a padded image, for compiled code on a CPU."""

import math
from collections.abc import Iterable

from stillflow.graph.kernel import Array
from stillflow.native import winograd
from stillflow.native.calling import lanes
from stillflow.native.contraction import Contraction, strides_of
from stillflow.native.layout import Axis
from stillflow.ops.nn.windows import Window


def _image_axes(window: Window, padded: Array) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """The sizes and strides in `padded` of the windows' positions, and of the elements within a window."""
    per_image, *along, _ = strides_of(padded.shape)
    positions = [(slide.steps, slide.stride * step) for slide, step in zip(window.slides, along)]
    taps = [(slide.size, slide.dilation * step) for slide, step in zip(window.slides, along)]
    return [(len(padded), per_image), *positions], [*taps, (padded.shape[-1], 1)]


def _covered(window: Window, x: Array) -> Array:
    """`x` with its padding. What the windows do not reach can stay."""
    return window.padded(x) if any(max(pair) > 0 for pair in window.pads) else x


def _suits_winograd(window: Window, features: int) -> bool:
    is_plain = window.sizes == (3, 3) and window.strides == window.dilations == (1, 1)
    return is_plain and winograd.pays(window.output_shape(features), window.input_shape[-1])


def _evened(window: Window, image: Array, margins: Iterable[tuple[int, int]]) -> Array:
    """`image` with margins of zeros, and with one more row or column where a side would be odd."""
    config = [(a, b + (a + b + length) % 2, 0) for (a, b), length in zip(margins, image.shape[1:])]
    return window.k.lax.pad(image, image.dtype.type(0), [(0, 0, 0), *config, (0, 0, 0)])


def forward(window: Window, x: Array, weights: Array) -> Array:
    if _suits_winograd(window, weights.shape[-1]):
        return winograd.convolve(_evened(window, x, window.pads), weights)[:, *map(slice, window.steps)]
    padded, shape = _covered(window, x), window.output_shape(weights.shape[-1])
    positions, taps = _image_axes(window, padded)
    rows = [Axis(*axis, result=stride) for axis, stride in zip(positions, strides_of(shape))]
    depth = [Axis(*axis, right=stride) for axis, stride in zip(taps, strides_of(weights.shape))]
    return Contraction([], rows, depth, Axis(shape[-1], right=1))(padded, weights, shape)


def by_filter(window: Window, x: Array, grad: Array) -> Array:
    if _suits_winograd(window, grad.shape[-1]):
        return winograd.by_filter(_evened(window, x, window.pads), _evened(window, grad, [(0, 0)] * 2))
    padded, shape = _covered(window, x), (*window.sizes, x.shape[-1], grad.shape[-1])
    positions, taps = _image_axes(window, padded)
    rows = [Axis(*axis, result=stride) for axis, stride in zip(taps, strides_of(shape))]
    depth = [Axis(*axis, right=stride) for axis, stride in zip(positions, strides_of(grad.shape))]
    return Contraction([], rows, depth, Axis(shape[-1], right=1))(padded, grad, shape)


def can_transpose(window: Window) -> bool:
    return all(s.stride == 1 or (s.dilation == 1 and s.stride <= s.size) for s in window.slides)


def by_input(window: Window, weights: Array, grad: Array) -> Array:
    """Each phase of the input's positions, modulo the stride, is a convolution with its share of the taps."""
    if _suits_winograd(window, grad.shape[-1]):
        padded = _evened(window, grad, [(2 - before, 2 - after) for before, after in window.pads])
        return winograd.convolve(padded, weights, transposed=True)[:, *map(slice, window.input_shape[1:3])]
    lax, slides, zero = window.k.lax, window.slides, grad.dtype.type(0)
    counts = [math.ceil(s.size / s.stride) for s in slides]
    firsts = [s.before // s.stride for s in slides]
    lengths = [(s.before + s.length - 1) // s.stride + 1 - first for s, first in zip(slides, firsts)]
    reaches = [(count - 1) * s.dilation for s, count in zip(slides, counts)]
    margins = [
        (reach - first, first + length - s.steps, 0)
        for s, reach, first, length in zip(slides, reaches, firsts, lengths)
    ]
    grad = lax.pad(grad, zero, [(0, 0, 0), *margins, (0, 0, 0)])
    missing = [(0, count * s.stride - s.size, 0) for s, count in zip(slides, counts)]
    weights = lax.pad(weights, zero, [*missing, (0, 0, 0), (0, 0, 0)])
    *_, channels, features = weights.shape
    *per_tap, per_channel, per_feature = strides_of(weights.shape)
    if features % lanes(grad.dtype) and math.prod(counts) > 1:
        weights, per_channel, per_feature = weights.mT, 1, channels

    shape = (len(grad), *(length * s.stride for s, length in zip(slides, lengths)), channels)
    per_grad, *in_grad, _ = strides_of(grad.shape)
    per_image, *in_image, _ = strides_of(shape)
    phases = [Axis(s.stride, 0, tap, step) for s, tap, step in zip(slides, per_tap, in_image)]
    rows = [Axis(n, left, 0, s.stride * step) for s, n, left, step in zip(slides, lengths, in_grad, in_image)]
    taps = [
        Axis(n, -s.dilation * left, s.stride * tap)
        for s, n, left, tap in zip(slides, counts, in_grad, per_tap)
    ]
    spread = Contraction(
        phases,
        [Axis(len(grad), per_grad, 0, per_image), *rows],
        [*taps, Axis(features, 1, per_feature)],
        Axis(channels, right=per_channel),
        left_start=sum(reach * step for reach, step in zip(reaches, in_grad)),
    )(grad, weights, shape)
    return spread[:, *(slice(s.before % s.stride, s.before % s.stride + s.length) for s in slides)]
