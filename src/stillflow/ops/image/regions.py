"""Cutting regions out of images: boxes resampled to one size, and glimpses."""

import zlib
from typing import NamedTuple

import numpy as np

from stillflow.base import shapes
from stillflow.base.errors import OutOfRangeError
from stillflow.base.shapes import Shape
from stillflow.graph.basics import shape_of
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.image.resize import height_and_width

no_gradient("ExtractGlimpse")


class _Samples(NamedTuple):
    """Where each box is sampled along one axis. The arrays broadcast over [box, row, column]."""

    below: Array
    above: Array
    fraction: Array
    inside: Array
    progress: np.ndarray
    """From 0 at a box's first edge to 1 at its second."""


def _samples(k: Kernel, boxes: Array, axis: int, length: int, count: int) -> _Samples:
    first, second = boxes[:, axis, None, None], boxes[:, axis + 2, None, None]
    steps = np.arange(count, dtype=np.float32).reshape((-1, 1) if axis == 0 else (1, -1))
    if count == 1:
        positions, progress = (first + second) * 0.5 * (length - 1), steps + 0.5
    else:
        # Behind the barrier XLA cannot round differently, and move a sample on the edge out of the image.
        exact = k.lax.optimization_barrier if k.traced else np.asarray
        stride = (second - first) * (length - 1) / exact(np.full(first.shape, count - 1, np.float32))
        positions, progress = exact(first * (length - 1)) + exact(steps * stride), steps / (count - 1)
    inside = (positions >= 0) & (positions <= length - 1)
    positions = k.xp.where(inside, positions, 0)
    if k.attrs["method"] == "nearest":
        positions = k.xp.floor(positions + 0.5)
    below, above = k.xp.floor(positions), k.xp.ceil(positions)
    return _Samples(below.astype(np.int32), above.astype(np.int32), positions - below, inside, progress)


class _Grid:
    def __init__(self, k: Kernel, image_shape: Array, boxes: Array, owners: Array, size: Array) -> None:
        batch, height, width, _ = map(int, image_shape)
        if min(height, width, *size) < 1:
            raise ValueError("image dimensions and crop dimensions must be positive")
        k.check(
            (owners >= 0) & (owners < batch), "box_index has values outside [0, batch_size)", OutOfRangeError
        )
        self.k, self.owners = k, owners[:, None, None]
        self.rows = _samples(k, boxes, 0, height, int(size[0]))
        self.columns = _samples(k, boxes, 1, width, int(size[1]))
        self.inside = (self.rows.inside & self.columns.inside)[..., None]
        self.down, self.across = self.rows.fraction[..., None], self.columns.fraction[..., None]

    def corners(self) -> list[tuple[Array, ...]]:
        """The index of the pixels at each sample's top left, top right, bottom left and bottom right."""
        corners = [(self.owners, row, column) for row in self.rows[:2] for column in self.columns[:2]]
        return corners[:1] if self.k.attrs["method"] == "nearest" else corners

    def read(self, images: Array) -> list[Array]:
        return [self.k.xp.asarray(images)[corner].astype(np.float32, copy=False) for corner in self.corners()]


def _blend(first: Array, second: Array, fraction: Array) -> Array:
    return first + (second - first) * fraction


def _crops_shape(s: ShapeQuery) -> Shape:
    channels = shapes.with_rank(s.shapes[0], 4)[3]
    count, _ = shapes.merge(s.shapes[1], (*shapes.with_rank(s.shapes[2], 1), 4)) or ()
    return count, *height_and_width(s, 3), channels


@kernel("CropAndResize", shape=_crops_shape, static=["crop_size"])
def _crop_and_resize(k: Kernel, images: Array, boxes: Array, owners: Array, size: Array) -> Array:
    grid = _Grid(k, images.shape, boxes, owners, size)
    pixels = grid.read(images)
    if len(pixels) > 1:
        top, bottom = _blend(pixels[0], pixels[1], grid.across), _blend(pixels[2], pixels[3], grid.across)
        pixels = [_blend(top, bottom, grid.down)]
    return k.xp.where(grid.inside, pixels[0], np.float32(k.attrs["extrapolation_value"]))


@kernel("CropAndResizeGradImage", shape=lambda s: shapes.with_rank(s.as_shape(3), 4), static=["image_size"])
def _spread_crops(k: Kernel, grads: Array, boxes: Array, owners: Array, image_size: Array) -> Array:
    grid = _Grid(k, image_size, boxes, owners, grads.shape[1:3])
    grads, total = k.xp.where(grid.inside, grads, 0), k.xp.zeros(image_size.tolist(), np.float32)
    weights = (y * x for y in (1 - grid.down, grid.down) for x in (1 - grid.across, grid.across))
    for corner, weight in zip(grid.corners(), weights):
        total = k.scatter(total, corner, grads * weight, "add")
    return total


@kernel("CropAndResizeGradBoxes", shape=lambda s: s.shapes[2])
def _move_boxes(k: Kernel, grads: Array, images: Array, boxes: Array, owners: Array) -> Array:
    grid = _Grid(k, images.shape, boxes, owners, grads.shape[1:3])
    top_left, top_right, bottom_left, bottom_right = grid.read(images)
    slopes = (
        _blend(bottom_left - top_left, bottom_right - top_right, grid.across) * (images.shape[1] - 1),
        _blend(top_right - top_left, bottom_right - bottom_left, grid.down) * (images.shape[2] - 1),
    )
    by_row, by_column = (k.xp.where(grid.inside, grads * slope, 0).sum(axis=3) for slope in slopes)
    down, across = grid.rows.progress, grid.columns.progress
    edges = by_row * (1 - down), by_column * (1 - across), by_row * down, by_column * across
    return k.xp.stack([edge.sum(axis=(1, 2)) for edge in edges], axis=1)


@gradient("CropAndResize")
def _crop_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    images, boxes, owners, _ = op.inputs
    to_images = None
    if images.dtype.is_floating:
        to_images = raw.CropAndResizeGradImage(
            grad, boxes, owners, shape_of(images), T=op.attrs["T"], method=op.attrs["method"]
        )
    return [to_images, raw.CropAndResizeGradBoxes(grad, images, boxes, owners), None, None]


def _glimpse_shape(s: ShapeQuery) -> Shape:
    batch, _, _, channels = shapes.with_rank(s.shapes[0], 4)
    batch, _ = shapes.merge(s.shapes[2], (batch, 2)) or ()
    if s.attrs["uniform_noise"] and s.attrs["noise"] not in ("", "uniform"):
        raise ValueError("The uniform_noise and noise should not be specified at the same time")
    return batch, *height_and_width(s, 1), channels


def _noise(k: Kernel, image: np.ndarray, shape: tuple[int, ...], generator: "np.random.Generator") -> Array:
    kind = k.attrs["noise"] or ("uniform" if k.attrs["uniform_noise"] else "gaussian")
    if kind == "uniform":
        return generator.uniform(image.min(), image.max(), shape)
    if kind == "gaussian":
        pixels = image.reshape(-1, image.shape[2])
        return generator.normal(pixels.mean(0), pixels.std(0), shape).clip(pixels.min(0), pixels.max(0))
    return 0


@kernel("ExtractGlimpse", shape=_glimpse_shape, host=True)
def _glimpse(k: Kernel, images: Array, size: Array, offsets: Array) -> Array:
    extent = np.array(images.shape[1:3])
    centers = offsets * extent.astype(np.float32) if k.attrs["normalized"] else offsets
    if k.attrs["centered"]:
        centers = centers / 2 + extent.astype(np.float32) / 2
    corners = (centers - size.astype(np.float32) / 2).astype(np.int64)
    glimpses = np.empty((len(images), *size, images.shape[3]), np.float32)
    generator = np.random.default_rng(zlib.crc32(offsets.tobytes()))
    for glimpse, image, corner in zip(glimpses, images, corners):
        first, last = corner.clip(0, extent), (corner + size).clip(0, extent)
        if (last - first != size).any():
            glimpse[...] = _noise(k, image, glimpse.shape, generator)
        if (last > first).all():
            glimpse[*map(slice, first - corner, last - corner)] = image[*map(slice, first, last)]
    return glimpses
