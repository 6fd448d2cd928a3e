"""The image functions of `scipy.misc`, over Pillow. Arrays that are not uint8 are stretched over 0..255."""

import numbers
from typing import Any

import numpy as np
from PIL import Image

__all__ = ["bytescale", "fromimage", "imread", "imresize", "imrotate", "imsave", "toimage"]


def bytescale(data: Any, cmin: Any = None, cmax: Any = None, high: int = 255, low: int = 0) -> np.ndarray:
    data = np.asarray(data)
    if data.dtype == np.uint8:
        return data
    smallest = float(data.min() if cmin is None else cmin)
    span = float(data.max() if cmax is None else cmax) - smallest
    if span < 0 or not 0 <= low <= high <= 255:
        raise ValueError("bytescale needs cmin <= cmax, and 0 <= low <= high <= 255.")
    return (np.clip((data - smallest) * ((high - low) / (span or 1)) + low, low, high) + 0.5).astype(np.uint8)


def fromimage(im: Image.Image, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    if mode is None and im.mode == "P":
        mode = "RGBA" if "transparency" in im.info else "RGB"
    im = im.convert(mode) if mode else im
    return np.array(im.convert("F") if flatten else im.convert("L") if im.mode == "1" else im)


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    with Image.open(name) as image:
        return fromimage(image, flatten, mode)


def _channels_last(data: np.ndarray, axis: int | None) -> np.ndarray:
    """Unless told, the channels are on the first axis of size 3, or else of size 4."""
    candidates = [data.shape.index(size) for size in (3, 4) if size in data.shape]
    if data.ndim != 3 or not candidates:
        raise ValueError(f"'arr' does not have a suitable array shape for any mode: {data.shape}.")
    return np.moveaxis(data, candidates[0] if axis is None else axis, -1)


def toimage(
    arr: Any,
    high: int = 255,
    low: int = 0,
    cmin: Any = None,
    cmax: Any = None,
    pal: Any = None,
    mode: str | None = None,
    channel_axis: int | None = None,
) -> Image.Image:
    data = np.asarray(arr)
    if data.ndim != 2:
        data = _channels_last(data, channel_axis)
    elif mode == "F":
        return Image.fromarray(data.astype(np.float32))
    elif mode == "I":
        smallest, largest = data.min() if cmin is None else cmin, data.max() if cmax is None else cmax
        return Image.fromarray(
            ((data - float(smallest)) * (high - low) / (largest - smallest) + low).astype(np.int32)
        )
    elif mode == "1":
        return Image.fromarray(data > high)
    pixels = bytescale(data, cmin, cmax, high, low)
    mode = mode or ("L" if data.ndim == 2 else "RGB" if data.shape[2] == 3 else "RGBA")
    if Image.getmodebands(mode) != np.atleast_3d(data).shape[2]:
        raise ValueError(f"Invalid array shape for mode {mode}: {data.shape}.")
    image = Image.frombytes(mode, data.shape[1::-1], pixels.tobytes())
    if pal is not None:
        image.putpalette(np.asarray(pal, np.uint8).tobytes())
    return image


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    toimage(arr, channel_axis=2).save(name, format)


def _filter(interp: str) -> Image.Resampling:
    return Image.Resampling["BICUBIC" if interp == "cubic" else interp.upper()]


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> np.ndarray:
    """`size` is a height and width, a whole percentage, or a fraction."""
    image = toimage(arr, mode=mode)
    if isinstance(size, numbers.Real):
        factor = float(size) / 100 if isinstance(size, numbers.Integral) else float(size)
        size = image.height * factor, image.width * factor
    return fromimage(image.resize((int(size[1]), int(size[0])), _filter(interp)))


def imrotate(arr: Any, angle: float, interp: str = "bilinear") -> np.ndarray:
    return fromimage(toimage(arr).rotate(angle, _filter(interp)))
