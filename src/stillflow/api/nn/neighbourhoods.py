"""Grayscale morphology, and copying out patches."""

from typing import Any

from stillflow.base.arguments import renamed
from stillflow.base.named import named
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def dilation2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: str | None = None,
    name: str | None = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    heights, rates = (
        renamed("filters", filters, "filter", filter),
        renamed("dilations", dilations, "rates", rates),
    )
    return raw.Dilation2D(input, heights, strides=strides, rates=rates, padding=padding, name=name)


def erosion2d(
    value: Any, kernel: Any, strides: Any, rates: Any, padding: str, name: str | None = None
) -> Tensor:
    with name_scope(name, "erosion2d", [value, kernel]) as scope:
        return raw.Neg(
            dilation2d(raw.Neg(value), raw.ReverseV2(kernel, [0, 1]), strides, rates, padding, scope)
        )


@named("extract_image_patches")
def extract_patches(
    images: Any, sizes: Any, strides: Any, rates: Any, padding: str, name: str | None = None
) -> Tensor:
    return raw.ExtractImagePatches(
        images, ksizes=sizes, strides=strides, rates=rates, padding=padding, name=name
    )


def extract_image_patches(
    images: Any,
    ksizes: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: Any = None,
    name: str | None = None,
    sizes: Any = None,
) -> Tensor:
    return extract_patches(images, renamed("sizes", sizes, "ksizes", ksizes), strides, rates, padding, name)


def extract_volume_patches(
    input: Any, ksizes: Any, strides: Any, padding: str, name: str | None = None
) -> Tensor:
    return raw.ExtractVolumePatches(input, ksizes=ksizes, strides=strides, padding=padding, name=name)
