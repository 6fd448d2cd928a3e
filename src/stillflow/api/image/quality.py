"""Measures of one image's roughness, and of how alike two images are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.api.image.color import convert_image_dtype
from stillflow.api.image.layout import is_batch
from stillflow.api.math.casts import cast
from stillflow.api.static import require
from stillflow.base import dtypes, shapes
from stillflow.graph.basics import shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

_IMAGE_AXES = [-3, -2, -1]
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)


def _differences(images: Tensor) -> tuple[Tensor, Tensor]:
    return images[..., 1:, :, :] - images[..., :-1, :, :], images[..., 1:, :] - images[..., :-1, :]


def total_variation(images: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "total_variation", [images]):
        images = convert_to_tensor(images)
        axes = [1, 2, 3] if is_batch(images) else _IMAGE_AXES
        down, across = (raw.Sum(raw.Abs(steps), axes) for steps in _differences(images))
        return down + across


def image_gradients(image: Any) -> tuple[Tensor, Tensor]:
    image = convert_to_tensor(image)
    if shapes.rank_of(image.static_shape) != 4:
        raise ValueError(f"image_gradients expects a 4D tensor [batch_size, h, w, d], not {image.shape}.")
    down, across = _differences(image)
    return raw.Pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]), raw.Pad(across, [[0, 0], [0, 0], [0, 1], [0, 0]])


def _filtered(images: Tensor, filters: Tensor) -> Tensor:
    """Each channel under each of the filters, which have the shape [height, width, 1, count]."""
    channels = shape_of(images)[3]
    return raw.DepthwiseConv2dNative(
        images, raw.Tile(filters, [1, 1, channels, 1]), strides=[1] * 4, padding="VALID"
    )


def sobel_edges(image: Any) -> Tensor:
    """The last axis holds the vertical and then the horizontal change."""
    image = convert_to_tensor(image)
    vertical = np.outer([-1, 0, 1], [1, 2, 1])
    filters = convert_to_tensor(np.dstack([vertical, vertical.T])[:, :, None], image.dtype.base_dtype)
    edges = _filtered(raw.MirrorPad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT"), filters)
    edges = raw.Reshape(edges, raw.ConcatV2([shape_of(image), [2]], 0))
    edges.set_shape(image.shape.concatenate([2]))
    return edges


def _comparable(first: Any, second: Any, max_val: Any) -> list[Tensor]:
    """Two images and their range, as float32."""
    first, second = convert_to_tensor(first), convert_to_tensor(second)
    for image in (first, second):
        shapes.with_rank_at_least(image.static_shape, 3)
    first.shape[-3:].assert_is_compatible_with(second.shape[-3:])
    alike = raw.All(raw.Equal(shape_of(first)[-3:], shape_of(second)[-3:]), 0)
    first = require(first, {"The two images must have the same height, width and channels.": alike})
    return [convert_image_dtype(x, dtypes.float32) for x in (first, second, cast(max_val, first.dtype))]


def psnr(a: Any, b: Any, max_val: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "PSNR", [a, b]):
        a, b, peak = _comparable(a, b, max_val)
        error = raw.Mean(raw.SquaredDifference(a, b), _IMAGE_AXES)
        return raw.Identity((2 * raw.Log(peak) - raw.Log(error)) * (10 / math.log(10)))


def _on_batch(function: Any, images: Tensor) -> Tensor:
    """`function` of four axes, applied to images with any number of leading ones."""
    shape = shape_of(images)
    result = function(raw.Reshape(images, raw.ConcatV2([[-1], shape[-3:]], 0)))
    return raw.Reshape(result, raw.ConcatV2([shape[:-3], shape_of(result)[1:]], 0))


class _Similarity:
    """Structural similarity (Wang et al., 2004) under a Gaussian window."""

    def __init__(self, peak: Tensor, size: Any, sigma: Any, k1: float, k2: float) -> None:
        offsets = cast(raw.Range(0, size, 1), dtypes.float32) - cast(size - 1, dtypes.float32) / 2
        self._window = raw.Softmax(-0.5 * raw.Square(offsets / sigma))
        self._size, self._floors = size, ((k1 * peak) ** 2, (k2 * peak) ** 2)

    def _local_mean(self, images: Tensor) -> Tensor:
        down, across = self._window[:, None, None, None], self._window[None, :, None, None]
        return _on_batch(lambda batch: _filtered(_filtered(batch, down), across), images)

    def per_channel(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The whole similarity, and its part that ignores brightness."""
        fits = raw.All(shape_of(x)[-3:-1] >= self._size, 0)
        x = require(
            x, {f"The images must be at least filter_size ({self._size}) high and wide at each scale.": fits}
        )
        mean_x, mean_y = self._local_mean(x), self._local_mean(y)
        cross, power = 2 * mean_x * mean_y, raw.Square(mean_x) + raw.Square(mean_y)
        covariance = 2 * self._local_mean(x * y) - cross
        variance = self._local_mean(raw.Square(x) + raw.Square(y)) - power
        brightness = (cross + self._floors[0]) / (power + self._floors[0])
        structure = (covariance + self._floors[1]) / (variance + self._floors[1])
        return raw.Mean(brightness * structure, [-3, -2]), raw.Mean(structure, [-3, -2])


def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: Any = 11,
    filter_sigma: Any = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    x, y, peak = _comparable(img1, img2, max_val)
    return raw.Mean(_Similarity(peak, filter_size, filter_sigma, k1, k2).per_channel(x, y)[0], -1)


def _halved(batch: Tensor) -> Tensor:
    return raw.AvgPool(batch, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")


def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Sequence[float] = _SCALE_WEIGHTS,
    filter_size: Any = 11,
    filter_sigma: Any = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    with name_scope(None, "MS-SSIM", [img1, img2]):
        x, y, peak = _comparable(img1, img2, max_val)
        similarity, terms = _Similarity(peak, filter_size, filter_sigma, k1, k2), []
        for _ in power_factors[1:]:
            terms.append(similarity.per_channel(x, y)[1])
            x, y = _on_batch(_halved, x), _on_batch(_halved, y)
        terms.append(similarity.per_channel(x, y)[0])
        return raw.Mean(raw.Prod(raw.Relu(raw.Pack(terms, axis=-1)) ** list(power_factors), -1), -1)
