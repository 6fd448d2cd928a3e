"""Decoding and encoding image files."""

from typing import Any

from stillflow.api.image.color import convert_image_dtype
from stillflow.base import dtypes
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    return raw.DecodeJpeg(**locals())


def decode_and_crop_jpeg(
    contents: Any,
    crop_window: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    return raw.DecodeAndCropJpeg(**locals())


def decode_png(
    contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None
) -> Tensor:
    return raw.DecodePng(contents, channels=channels, dtype=dtype, name=name)


def decode_gif(contents: Any, name: str | None = None) -> Tensor:
    return raw.DecodeGif(contents, name=name)


def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    return raw.DecodeBmp(contents, channels=channels, name=name)


def extract_jpeg_shape(contents: Any, output_type: Any = dtypes.int32, name: str | None = None) -> Tensor:
    return raw.ExtractJpegShape(contents, output_type=output_type, name=name)


def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Tensor:
    return raw.EncodeJpeg(**locals())


def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    return raw.EncodePng(image, compression=compression, name=name)


def _starts_with(contents: Any, prefix: bytes, name: str | None = None) -> Tensor:
    return raw.Equal(raw.Substr(contents, 0, len(prefix)), prefix, name=name)


def is_jpeg(contents: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "is_jpeg", [contents]):
        return _starts_with(contents, b"\xff\xd8\xff", name)


def adjust_jpeg_quality(image: Any, jpeg_quality: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "adjust_jpeg_quality", [image]):
        image = convert_to_tensor(image, name="image")
        encoded = raw.EncodeJpegVariableQuality(convert_image_dtype(image, dtypes.uint8), jpeg_quality)
        return convert_image_dtype(decode_jpeg(encoded), image.dtype)
