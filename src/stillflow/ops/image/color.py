"""Hue, saturation and value, and contrast."""

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.nn.numerics import widened

no_gradient("RGBToHSV", "HSVToRGB")

# Where red, green and blue peak on a hue circle of six units.
_PEAKS = (0, 2, 4)
_YIQ_FROM_RGB = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])


def _colors_shape(s: ShapeQuery) -> Shape:
    shape = shapes.with_rank_at_least(s.shapes[0], 1)
    return None if shape is None else (*shape[:-1], shapes.merge_dims(shape[-1], 3))


def _adjusted_shape(s: ShapeQuery) -> Shape:
    for amount in s.shapes[1:]:
        shapes.with_rank(amount, 0)
    return shapes.with_rank_at_least(s.shapes[0], 3)


def _planes(k: Kernel, images: Array) -> list[Array]:
    if images.shape[-1] != 3:
        raise ValueError(f"input must have 3 channels but instead has {images.shape[-1]} channels")
    planes = [widened(images[..., channel]) for channel in range(3)]
    return planes if k.traced else [plane.copy() for plane in planes]


def _hue_and_range(k: Kernel, images: Array) -> tuple[Array, Array, Array]:
    """Each pixel's hue in turns, its largest channel, and how far below that its smallest is."""
    xp, (red, green, blue) = k.xp, _planes(k, images)
    top = xp.maximum(xp.maximum(red, green), blue)
    span = top - xp.minimum(xp.minimum(red, green), blue)
    sixths = xp.where(
        red == top, green - blue, xp.where(green == top, blue - red + 2 * span, red - green + 4 * span)
    )
    hue = sixths / xp.where(span > 0, 6 * span, 1)
    return hue - xp.floor(hue), top, span


def _to_rgb(k: Kernel, hue: Array, top: Array, span: Array) -> Array:
    sixths, planes = hue * 6, []
    for peak in _PEAKS:
        distance = abs(sixths - peak) if peak else 3 - abs(sixths - 3)
        planes.append(top - span * k.xp.clip(distance - 1, 0, 1))
    return k.xp.stack(planes, axis=-1)


def _saturation(k: Kernel, top: Array, span: Array) -> Array:
    return span / k.xp.where(top > 0, top, np.inf)


@kernel("RGBToHSV", shape=_colors_shape)
def _rgb_to_hsv(k: Kernel, images: Array) -> Array:
    hue, top, span = _hue_and_range(k, images)
    return k.xp.stack([hue, _saturation(k, top, span), top], axis=-1)


@kernel("HSVToRGB", shape=_colors_shape)
def _hsv_to_rgb(k: Kernel, images: Array) -> Array:
    hue, saturation, value = _planes(k, images)
    return _to_rgb(k, hue, value, saturation * value)


@kernel("AdjustHue", shape=_adjusted_shape)
def _adjust_hue(k: Kernel, images: Array, delta: Array) -> Array:
    hue, top, span = _hue_and_range(k, images)
    turned = hue + delta
    return _to_rgb(k, turned - k.xp.floor(turned), top, span)


@kernel("AdjustSaturation", shape=_adjusted_shape)
def _adjust_saturation(k: Kernel, images: Array, scale: Array) -> Array:
    """With hue and value fixed, each channel's distance from the largest grows with the saturation."""
    xp, planes = k.xp, _planes(k, images)
    top = xp.maximum(xp.maximum(*planes[:2]), planes[2])
    span = top - xp.minimum(xp.minimum(*planes[:2]), planes[2])
    new_span = xp.clip(_saturation(k, top, span) * scale, 0, 1) * top
    span = xp.where(span > 0, span, 1)
    return xp.stack([top - (top - plane) / span * new_span for plane in planes], axis=-1)


@kernel("AdjustHsvInYiq", shape=_adjusted_shape, host=True)
def _adjust_in_yiq(k: Kernel, images: Array, angle: Array, saturation: Array, value: Array) -> Array:
    cos, sin = saturation * np.cos(angle), saturation * np.sin(angle)
    turn = value * np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
    return images @ (np.linalg.inv(_YIQ_FROM_RGB) @ turn @ _YIQ_FROM_RGB).T.astype(np.float32)


@kernel("AdjustContrast", "AdjustContrastv2", shape=_adjusted_shape)
def _adjust_contrast(k: Kernel, images: Array, factor: Array, *limits: Array) -> Array:
    # Whole rows at a time, since NumPy is slow over a short last axis.
    *batch, height, width, channels = images.shape
    rows = images.astype(np.float32, copy=False).reshape(*batch, height, width * channels)
    means = rows.mean(axis=-2).reshape(*batch, 1, width, channels).mean(axis=-2)
    means = k.xp.tile(means, width)
    adjusted = ((rows - means) * factor + means).reshape(images.shape)
    return k.xp.clip(adjusted, *limits) if limits else adjusted
