"""JPEG, through libjpeg-turbo: simplejpeg offers its fast transform, and Pillow its encoder's options."""

import contextlib
import io
import re
import struct
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stillflow.formats.images.limits import check_size

_MARKER = re.compile(rb"\xff([^\x00\x01\xff\xd0-\xd9])(..)", re.DOTALL)
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_ADOBE_MARKER = 0xEE
_FRAME = struct.Struct(">5xHHB")
_START_OF_IMAGE, _START_OF_SCAN, _END_OF_IMAGE = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
_LUMA = np.array([0.299, 0.587, 0.114])
_DENSITY, _DENSITY_OFFSET = struct.Struct(">BHH"), 13  # the unit, x and y, in the JFIF segment
_buffer_lock = threading.Lock()


class Header(NamedTuple):
    height: int
    width: int
    components: int
    inverted_inks: bool


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each segment before the pixels. Stray bytes between them are skipped."""
    end = len(_START_OF_IMAGE)
    while found := _MARKER.search(data, end):
        end = found.start(2) + max(int.from_bytes(found[2]), 2)
        if found[0].startswith(_START_OF_SCAN):
            yield ord(found[1]), found.start(), len(data)
            return
        yield ord(found[1]), found.start(), end


def read_header(data: bytes) -> Header:
    adobe = False
    for marker, start, _ in _segments(data):
        if marker in _FRAME_MARKERS and start + _FRAME.size <= len(data):
            height, width, components = _FRAME.unpack_from(data, start)
            return Header(height, width, components, adobe)
        adobe |= marker == _ADOBE_MARKER
    raise ValueError("the file is truncated or damaged, and ends before its header does")


def _from_inks(inks: np.ndarray, inverted: bool, channels: int) -> np.ndarray:
    light = (inks if inverted else ~inks).astype(np.uint16)
    rgb = light[..., :3] * light[..., 3:] // 255
    return (rgb if channels == 3 else np.rint(rgb @ _LUMA)[..., None]).astype(np.uint8)


def _decode_rare_sampling(data: bytes, colorspace: str, size: tuple[int, int]) -> np.ndarray:
    from PIL import JpegImagePlugin

    mode = {"GRAY": "L"}.get(colorspace, colorspace)
    try:
        image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
        image.draft(mode, (max(size[1] - 1, 1), max(size[0] - 1, 1)))
        pixels = np.atleast_3d(np.asarray(image.convert(mode).resize(size[::-1])))
    except (OSError, SyntaxError) as error:
        raise ValueError(error) from None
    return ~pixels if mode == "CMYK" else pixels


def decode(
    data: bytes,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    fast_dct: bool = True,
    allow_truncated: bool = False,
) -> np.ndarray:
    import simplejpeg

    header = read_header(data)
    channels = channels or (1 if header.components == 1 else 3)
    check_size(header.height, header.width, max(channels, header.components))
    colorspace = "CMYK" if header.components == 4 else "RGB" if channels == 3 else "GRAY"
    size = -(-header.height // ratio), -(-header.width // ratio)
    options: dict[str, Any] = {"fastdct": fast_dct, "fastupsample": not fancy_upscaling}
    if ratio > 1:
        options.update(min_height=size[0], min_width=size[1])
    try:
        pixels = simplejpeg.decode_jpeg(data, colorspace, **options)
    except ValueError as error:
        # Stray bytes and damaged blocks are common in real collections, and are read past.
        if not allow_truncated and _END_OF_IMAGE not in data[data.rfind(_START_OF_SCAN) :]:
            raise ValueError("the file is truncated, as an interrupted download or copy leaves it") from None
        if "subsampling" in str(error):
            pixels = _decode_rare_sampling(data, colorspace, size)
        else:
            tidied = _START_OF_IMAGE + b"".join(data[start:end] for _, start, end in _segments(data))
            pixels = simplejpeg.decode_jpeg(tidied, colorspace, strict=False, **options)
    return _from_inks(pixels, header.inverted_inks, channels) if colorspace == "CMYK" else pixels


@contextlib.contextmanager
def _buffer_for(height: int, width: int, channels: int) -> Iterator[None]:
    """A file made in two passes must fit Pillow's buffer whole, and Pillow's guess is too small for noise."""
    from PIL import ImageFile

    with _buffer_lock:
        usual = ImageFile.MAXBLOCK
        # libjpeg-turbo's bound is two bytes for each sample of the padded picture.
        ImageFile.MAXBLOCK += 2 * (height + 16) * (width + 16) * channels
        try:
            yield
        finally:
            ImageFile.MAXBLOCK = usual


def encode(
    pixels: np.ndarray,
    quality: int,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
) -> bytes:
    from PIL import Image

    gray, encoded = pixels.shape[2] == 1, io.BytesIO()
    with _buffer_for(*pixels.shape) if progressive or optimize_size else contextlib.nullcontext():
        Image.fromarray(pixels[..., 0] if gray else pixels).save(
            encoded,
            "JPEG",
            quality=quality,
            progressive=progressive,
            optimize=optimize_size,
            subsampling="4:2:0" if chroma_downsampling and not gray else "4:4:4",
            xmp=xmp_metadata.encode(errors="surrogateescape"),
        )
    # Pillow knows only inches.
    encoded.seek(_DENSITY_OFFSET)
    encoded.write(_DENSITY.pack(2 if density_unit == "cm" else 1, x_density & 0xFFFF, y_density & 0xFFFF))
    return encoded.getvalue()
