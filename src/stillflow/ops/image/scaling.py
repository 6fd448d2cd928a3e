"""ScaleAndTranslate: resampling images through a filter, which is widened to smooth what it shrinks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.image.resize import height_and_width

Filter = Callable[[np.ndarray], np.ndarray]
"""The weight of a pixel at each distance."""


def _lanczos(radius: int) -> Filter:
    return lambda x: np.sinc(x) * np.sinc(x / radius) * (x <= radius)


def _cubic(b: float, c: float) -> Filter:
    """Mitchell and Netravali's family."""
    near = [12 - 9 * b - 6 * c, 12 * b + 6 * c - 18, 0, 6 - 2 * b]
    far = [-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c]
    return lambda x: np.where(x < 1, np.polyval(near, x), np.polyval(far, x)) / 6 * (x < 2)


_FILTERS: dict[str, Filter] = {
    "box": lambda x: np.heaviside(0.5 - x, 0.5),
    "triangle": lambda x: np.maximum(1 - x, 0),
    "gaussian": lambda x: np.exp(-2 * x * x) * (x < 1.5),
    "keyscubic": _cubic(0, 0.5),
    "mitchellcubic": _cubic(1 / 3, 1 / 3),
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
}


def _weights(k: Kernel, source: int, target: int, scale: Any, shift: Any) -> np.ndarray:
    """A row for each output along one axis. An output whose centre is outside the image is zero."""
    kind = k.attrs["kernel_type"].lower()
    if kind not in _FILTERS:
        raise ValueError(f"Unrecognized kernel type: {kind}")
    step = 1 / np.float32(scale)
    centers = (np.arange(target, dtype=np.float32)[:, None] + 0.5) * step - np.float32(shift) * step
    width = np.maximum(step, 1) if k.attrs["antialias"] else 1
    weights = _FILTERS[kind](abs(np.arange(source, dtype=np.float32) + 0.5 - centers) / width)
    totals = weights.sum(1, keepdims=True)
    counts = (totals != 0) & (centers >= 0) & (centers <= source)
    return np.divide(weights, totals, out=np.zeros_like(weights), where=counts).astype(np.float32)


def _matrices(k: Kernel, source: Any, target: Any, scale: Array, shift: Array) -> list[np.ndarray]:
    if min(*source, *target) < 1:
        raise ValueError("input image and output dimensions must be positive")
    return [_weights(k, *axis) for axis in zip(source, target, scale, shift)]


def _mixed(k: Kernel, images: Array, rows: np.ndarray, columns: np.ndarray) -> Array:
    images = k.xp.einsum("yh,nhwc->nywc", rows, images.astype(np.float32), optimize=True)
    return k.xp.einsum("xw,nywc->nyxc", columns, images, optimize=True)


def _scaled_shape(s: ShapeQuery) -> Shape:
    batch, _, _, channels = shapes.with_rank(s.shapes[0], 4)
    return batch, *height_and_width(s, 1), channels


@kernel("ScaleAndTranslate", shape=_scaled_shape, static=["size", "scale", "translation"])
def _scale(k: Kernel, images: Array, size: Array, scale: Array, translation: Array) -> Array:
    rows, columns = _matrices(k, images.shape[1:3], size, scale, translation)
    return _mixed(k, images, rows, columns)


@kernel("ScaleAndTranslateGrad", shape=lambda s: s.shapes[1], static=["scale", "translation"])
def _spread(k: Kernel, grads: Array, images: Array, scale: Array, translation: Array) -> Array:
    rows, columns = _matrices(k, images.shape[1:3], grads.shape[1:3], scale, translation)
    return _mixed(k, grads, rows.T, columns.T)


@gradient("ScaleAndTranslate")
def _scale_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    images, _, scale, translation = op.inputs
    options = {name: op.attrs[name] for name in ("kernel_type", "antialias")}
    return [raw.ScaleAndTranslateGrad(grad, images, scale, translation, **options), None, None, None]
