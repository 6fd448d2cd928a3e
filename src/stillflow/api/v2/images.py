"""Version 2's image functions. Its resizing takes a pixel's place to be its centre."""

import functools
from typing import Any

from stillflow.api.image import boxes as box_functions
from stillflow.api.image import resize as resizing
from stillflow.api.math.casts import cast
from stillflow.api.random import seed_attrs
from stillflow.base import dtypes
from stillflow.graph.basics import shape_of
from stillflow.graph.emit import emit, raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor, TensorLike

_ONLY_FILTERS = ("gaussian", "lanczos3", "lanczos5", "mitchellcubic")


class ResizeMethod:
    """The first four have an op of their own. The others exist only as filters of ScaleAndTranslate."""

    AREA, BICUBIC, BILINEAR, NEAREST_NEIGHBOR = "area", "bicubic", "bilinear", "nearest"
    GAUSSIAN, LANCZOS3, LANCZOS5, MITCHELLCUBIC = _ONLY_FILTERS


_OP_TYPES = {"bilinear": "ResizeBilinear", "bicubic": "ResizeBicubic", "nearest": "ResizeNearestNeighbor"}
_FILTERS = {"bilinear": "triangle", "bicubic": "keyscubic", **{name: name for name in _ONLY_FILTERS}}


def _resampled(images: Tensor, size: Tensor, method: str, antialias: bool) -> Tensor:
    if method == ResizeMethod.AREA:
        return raw.ResizeArea(images, size)
    if method in _FILTERS and (antialias or method not in _OP_TYPES):
        scale = cast(size, dtypes.float32) / cast(shape_of(images)[1:3], dtypes.float32)
        return raw.ScaleAndTranslate(
            images, size, scale, [0.0, 0.0], kernel_type=_FILTERS[method], antialias=antialias
        )
    if method not in _OP_TYPES:
        raise ValueError(f"Resize method is not implemented: {method!r}. See image.ResizeMethod.")
    return emit(_OP_TYPES[method], images, size, half_pixel_centers=True)


def resize(
    images: TensorLike,
    size: TensorLike,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "resize", [images, size]):
        batch, size = resizing.batch_and_size(images, size, preserve_aspect_ratio)
        return batch.as_given(_resampled(batch.images, size, method, antialias))


def resize_with_pad(
    image: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
    method: str = ResizeMethod.BILINEAR,
    antialias: bool = False,
) -> Tensor:
    resized = functools.partial(resize, method=method, antialias=antialias)
    return resizing.fitted_and_padded(image, target_height, target_width, resized)


def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_indices: TensorLike,
    crop_size: TensorLike,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
) -> Tensor:
    return resizing.crop_and_resize(image, boxes, box_indices, crop_size, method, extrapolation_value, name)


def extract_glimpse(
    input: TensorLike,
    size: TensorLike,
    offsets: TensorLike,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
) -> Tensor:
    return raw.ExtractGlimpse(
        input,
        size,
        offsets,
        centered=centered,
        normalized=normalized,
        uniform_noise=False,
        noise=noise,
        name=name,
    )


def draw_bounding_boxes(
    images: TensorLike, boxes: TensorLike, colors: TensorLike, name: str | None = None
) -> Tensor:
    return box_functions.draw_bounding_boxes(images, boxes, name, colors)


def sample_distorted_bounding_box(
    image_size: TensorLike,
    bounding_boxes: TensorLike,
    seed: int = 0,
    min_object_covered: TensorLike = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> box_functions.DistortedBox:
    return box_functions.sample_distorted_bounding_box(
        image_size,
        bounding_boxes,
        min_object_covered=min_object_covered,
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        name=name,
        **(seed_attrs(seed) if seed else {}),
    )
