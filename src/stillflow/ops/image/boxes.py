"""Drawing boxes on images, and choosing a random box to crop."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel, Variable
from stillflow.graph.registry import Effect, kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.random import philox

no_gradient(
    "DrawBoundingBoxes", "DrawBoundingBoxesV2", "SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2"
)

_COLORS = np.array(
    [[1, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 1], [0, 1, 0, 1], [0.5, 0, 0.5, 1]]
    + [[0.5, 0.5, 0, 1], [0.5, 0, 0, 1], [0, 0, 0.5, 1], [0, 1, 1, 1], [1, 0, 1, 1]]
)
_BLOCKS_AT_ONCE = 32


def _drawn_shape(s: ShapeQuery) -> Shape:
    batch, _, _, channels = shape = shapes.with_rank(s.shapes[0], 4)
    shapes.merge(s.shapes[1], (batch, None, 4))
    if channels not in (None, 1, 3, 4):
        raise ValueError("Channel depth should be either 1 (GRY), 3 (RGB), or 4 (RGBA)")
    return shape


@kernel("DrawBoundingBoxes", "DrawBoundingBoxesV2", shape=_drawn_shape, host=True)
def _draw(k: Kernel, images: Array, boxes: Array, colors: Array = _COLORS) -> Array:
    _, height, width, channels = images.shape
    if colors.ndim != 2 or colors.shape[1] < channels:
        raise ValueError("colors must be a matrix with a column for each of the images' channels")
    if not len(colors) or colors is _COLORS:
        colors = _COLORS if channels > 1 else np.ones((1, 1))
    drawn = images.copy()
    for image, corners in zip(
        drawn, (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64)
    ):
        for number, (top, left, bottom, right) in enumerate(corners.tolist()):
            if max(top, 0) <= min(bottom, height - 1) and max(left, 0) <= min(right, width - 1):
                color = colors[number % len(colors), :channels]
                image[[row for row in (top, bottom) if 0 <= row < height], max(left, 0) : right + 1] = color
                image[max(top, 0) : bottom + 1, [at for at in (left, right) if 0 <= at < width]] = color
    return drawn


def _words(source: philox.Source) -> Iterator[int]:
    """A stream's 32-bit words, computed a few at a time because most draws need few."""
    for start in itertools.count(0, _BLOCKS_AT_ONCE):
        lanes = source.blocks(np.arange(start, start + _BLOCKS_AT_ONCE, dtype=np.uint64))
        yield from np.stack(lanes, axis=1).ravel().tolist()


def _nearest(value: float) -> int:
    return round(float(np.float32(value)))


def _propose(k: Kernel, words: Iterator[int], height: int, width: int) -> tuple[int, int, int, int] | None:
    """A box of a random aspect ratio and area, as top, left, height and width, if there is room for one."""
    narrowest, widest = np.array(k.attrs["aspect_ratio_range"], np.float32)
    ratio = np.float32((next(words) & 0x7FFFFF) / 0x800000) * (widest - narrowest) + narrowest
    least, most = np.array(k.attrs["area_range"], np.float32) * width * height
    tallest = _nearest(math.sqrt(most / ratio))
    if _nearest(tallest * ratio) > width:
        tallest = int(np.float32(width + 0.5) / ratio)
    tallest = min(tallest, height)
    rows = min(_nearest(math.sqrt(least / ratio)), tallest)
    if rows < tallest:
        rows += next(words) % (tallest - rows + 1)
    # Rounding may have taken the area just out of range.
    rows += rows * _nearest(rows * ratio) < least
    rows -= rows * _nearest(rows * ratio) > most
    rows, columns = int(rows), _nearest(rows * ratio)
    if not (least <= rows * columns <= most and 0 < rows <= height and 0 < columns <= width):
        return None
    top, left = (next(words) % room if room else 0 for room in (height - rows, width - columns))
    return top, left, rows, columns


def _covers_an_object(box: tuple[int, ...], objects: list[list[int]], share: float) -> bool:
    top, left, rows, columns = box
    for y0, x0, y1, x1 in objects:
        shared = max(min(y1, top + rows) - max(y0, top), 0) * max(min(x1, left + columns) - max(x0, left), 0)
        if (area := (y1 - y0) * (x1 - x0)) >= 1 and np.float32(shared / area) >= share:
            return True
    return False


def _sampled_shapes(s: ShapeQuery) -> list[Shape]:
    shapes.merge(s.shapes[0], (3,))
    shapes.merge(s.shapes[1], (None, None, 4))
    return [(3,), (3,), (1, 1, 4)]


def _check_ranges(k: Kernel, boxes: Array, share: float) -> None:
    ratios, areas = k.attrs["aspect_ratio_range"], k.attrs["area_range"]
    k.check(len(ratios) == 2 and min(ratios) > 0, "aspect_ratio_range must be two positive numbers")
    k.check(len(areas) == 2 and 0 < min(areas) <= max(areas) <= 1, "area_range must be two numbers in (0, 1]")
    k.check(k.attrs["max_attempts"] > 0 and share >= 0, "max_attempts or min_object_covered is too low")
    k.check((boxes >= 0) & (boxes <= 1), "All bounding box coordinates must be in [0.0, 1.0]")
    k.check(
        boxes.size > 0 or k.attrs["use_image_if_no_bounding_boxes"],
        "No bounding boxes provided as input. Give some, or set use_image_if_no_bounding_boxes",
    )


@kernel(
    "SampleDistortedBoundingBox",
    "SampleDistortedBoundingBoxV2",
    shape=_sampled_shapes,
    host=True,
    effect=Effect.RANDOM,
)
def _sample_box(
    k: Kernel, stream: Variable, image_size: Array, boxes: Array, share: Array = None
) -> list[Array]:
    share = np.float32(k.attrs["min_object_covered"] if share is None else share)
    _check_ranges(k, boxes, share)
    height, width, _ = image_size.tolist()
    extent = np.array([height, width] * 2, np.float32)
    objects = (boxes.reshape(-1, 4) * extent).astype(np.int64).tolist() or [[0, 0, height, width]]
    words = _words(philox.reserve(stream, k.attrs["max_attempts"]))
    proposals = (_propose(k, words, height, width) for _ in range(k.attrs["max_attempts"]))
    accepted = (box for box in proposals if box and _covers_an_object(box, objects, share))
    top, left, rows, columns = next(accepted, (0, 0, height, width))
    corners = np.array([[[top, left, top + rows, left + columns]]], np.float32) / extent
    return [np.array([top, left, 0]), np.array([rows, columns, -1]), corners]
