"""A 3x3 convolution as sixteen matrix products, by Winograd's F(2x2, 3x3): 4 multiplications for 9.

Each output still depends only on its own patch, and rounding stays near that of the direct sum. Larger
tiles would save more, but leak rounding errors into outputs that should be exactly zero.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.native.calling import call_kernel
from stillflow.native.contraction import Contraction, stored_axes, strides_of
from stillflow.native.layout import TRANSFORMS, Axis

# Lower than other kernels', since each stands for a square of up to sixteen loads and as many stores.
_ELEMENTS_PER_TASK = 2048
# An odd side is rounded up to whole tiles, and the outputs that are thrown away eat into the saving.
_MOST_OVERHANG = 1.35
# The filter is transformed on each call, at a cost that only many tiles repay.
_FEWEST_TILES = 128
# A tile's products grow as channels * features, but its transforms only as channels + features.
_FEWEST_PRODUCTS_PER_TRANSFORM = 64


def pays(output_shape: Sequence[int], channels: int) -> bool:
    """Whether the multiplications saved outweigh moving arrays that are four times as large."""
    batch, height, width, features = output_shape
    tiles = batch * -(-height // 2) * -(-width // 2)
    fills_its_tiles = 4 * tiles <= _MOST_OVERHANG * batch * height * width
    is_deep = channels * features >= _FEWEST_PRODUCTS_PER_TRANSFORM * (channels + features)
    return fills_its_tiles and tiles >= _FEWEST_TILES and is_deep


def _transformed(name: str, source: Any, shape: Sequence[int], channels: int, axes: Sequence[Axis]) -> Any:
    """`axes` lead to each square, and the last two then run down and across it."""
    *squares, down, across = axes
    count, per_task = math.prod(axis.size for axis in squares), max(_ELEMENTS_PER_TASK // channels, 1)
    tasks = -(-count // per_task)
    header = [tasks, tasks > 1, list(TRANSFORMS).index(name), count, per_task, channels]
    description = np.array([*header, *down, *across, *stored_axes(squares)], np.int64)
    return call_kernel("winograd", description, [source], tuple(shape))


class _Planes(NamedTuple):
    """Sixteen matrices, one for each position in a square."""

    rows: int
    columns: int
    tiles: tuple[int, ...] = ()
    """How many there are down and across each image, if the rows stand for an image's tiles."""

    @property
    def shape(self) -> tuple[int, int]:
        # The gap keeps the sixteen from all competing for the same few places in the cache.
        return 16, -(-self.rows * self.columns // 1024) * 1024 + 80

    def _axes(self, shape: Sequence[int]) -> list[Axis]:
        """From an image or a filter to the planes."""
        if len(shape) == 3:  # a filter, with its nine taps as one axis
            per_tap, per_row, _ = strides_of(shape)
            sizes, steps = [self.rows], [per_row, 3 * per_tap, per_tap]
        else:
            per_image, per_row, per_pixel, _ = strides_of(shape)
            sizes, steps = (
                [shape[0], *self.tiles],
                [per_image, 2 * per_row, 2 * per_pixel, per_row, per_pixel],
            )
        strides = [*strides_of([*sizes, self.columns])[:-1], 4 * self.shape[1], self.shape[1]]
        return [Axis(size, step, 0, stride) for size, step, stride in zip([*sizes, 4, 4], steps, strides)]

    def of(self, name: str, source: Any) -> Any:
        return _transformed(name, source, self.shape, self.columns, self._axes(source.shape))

    def back(self, name: str, planes: Any, shape: Sequence[int]) -> Any:
        axes = [Axis(axis.size, axis.result, 0, axis.left) for axis in self._axes(shape)]
        return _transformed(name, planes, shape, self.columns, axes)


def _tiled(padded: Any, columns: int) -> _Planes:
    tiles = tuple(length // 2 - 1 for length in padded.shape[1:3])
    return _Planes(len(padded) * math.prod(tiles), columns, tiles)


def convolve(padded: Any, weights: Any, transposed: bool = False) -> Any:
    """Of an image with even sides. When `transposed`, the filter is turned round and its channels swap."""
    filters = _Planes(*weights.shape[2:])
    (depth, per_depth), (features, per_feature) = [(filters.rows, filters.columns), (filters.columns, 1)][
        :: -1 if transposed else 1
    ]
    inputs, outputs = _tiled(padded, depth), _tiled(padded, features)
    products = Contraction(
        [Axis(16, inputs.shape[1], filters.shape[1], outputs.shape[1])],
        [Axis(inputs.rows, depth, 0, features)],
        [Axis(depth, 1, per_depth)],
        Axis(features, right=per_feature),
    )(
        inputs.of("input", padded),
        filters.of("reversed filter" if transposed else "filter", weights.reshape(9, *weights.shape[2:])),
        outputs.shape,
    )
    return outputs.back("output", products, (len(padded), *(2 * count for count in outputs.tiles), features))


def by_filter(padded: Any, grad: Any) -> Any:
    filters = _Planes(padded.shape[-1], grad.shape[-1])
    inputs, grads = _tiled(padded, filters.rows), _tiled(padded, filters.columns)
    products = Contraction(
        [Axis(16, inputs.shape[1], grads.shape[1], filters.shape[1])],
        [Axis(filters.rows, 1, 0, filters.columns)],
        [Axis(inputs.rows, filters.rows, filters.columns)],
        Axis(filters.columns, right=1),
    )(inputs.of("input", padded), grads.of("output gradient", grad), filters.shape)
    return filters.back("filter gradient", products, (9, filters.rows, filters.columns))
