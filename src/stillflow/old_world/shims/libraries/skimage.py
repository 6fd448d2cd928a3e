"""scikit-image 0.15."""

from collections.abc import Callable
from typing import Any

import numpy as np
import skimage

_TAKES_FLOATS = (".tif", ".tiff", ".npz")


def imsave(fname: Any, arr: Any, plugin: Any = None, check_contrast: bool = True, **options: Any) -> None:
    """A picture was turned into bytes for a format that holds nothing else."""
    picture = np.asarray(arr)
    picture = picture[..., 0] if picture.ndim == 3 and picture.shape[2] == 1 else picture
    name = str(fname).lower()
    is_deep_grey = name.endswith(".png") and picture.dtype == np.uint16 and picture.ndim == 2
    if picture.dtype != np.uint8 and not is_deep_grey and not name.endswith(_TAKES_FLOATS):
        picture = _bytes(picture)
    if options:
        import imageio.v3

        imageio.v3.imwrite(fname, picture, **options)
    else:
        skimage.io.imsave(fname, picture, check_contrast=check_contrast)


def _bytes(picture: np.ndarray) -> np.ndarray:
    """Floats from 0 to 1 were scaled, unsigned integers cut short, and all else stretched over 0..255."""
    if picture.dtype.kind == "u":
        return (picture >> 8 * (picture.itemsize - 1)).astype(np.uint8)
    least, most = float(picture.min()), float(picture.max())
    if picture.dtype.kind in "fb" and least >= 0 and most <= 1:
        least, most = 0, 1
    if least == most:
        return picture.astype(np.uint8)
    return ((picture.astype(float) - least) / (most - least) * 255 + 0.499999999).astype(np.uint8)


def _double(image: Any, preserve_range: bool) -> np.ndarray:
    return np.asarray(image, float) if preserve_range else skimage.util.img_as_float64(image)


def resize(
    image: Any,
    output_shape: Any,
    order: int = 1,
    mode: str | None = "reflect",
    cval: float = 0,
    clip: bool = True,
    preserve_range: bool = False,
    anti_aliasing: bool | None = True,
    anti_aliasing_sigma: Any = None,
) -> np.ndarray:
    """Whatever the type and the order, it smoothed the picture in that type, and gave doubles."""
    from scipy import ndimage

    image, mode = np.asarray(image), mode or "constant"
    shape = (*output_shape, *image.shape[len(output_shape) :])
    image = image.reshape(image.shape + (1,) * (len(shape) - image.ndim))
    if anti_aliasing:
        if anti_aliasing_sigma is None:
            anti_aliasing_sigma = np.maximum(0, (np.divide(image.shape, shape) - 1) / 2)
        edges = {"edge": "nearest", "symmetric": "reflect", "reflect": "mirror"}.get(mode, mode)
        image = ndimage.gaussian_filter(image, anti_aliasing_sigma, mode=edges, cval=cval)
    return skimage.transform.resize(
        _double(image, preserve_range), shape, order, mode, cval, clip, True, False
    )


def rescale(
    image: Any,
    scale: Any,
    order: int = 1,
    mode: str | None = "reflect",
    cval: float = 0,
    clip: bool = True,
    preserve_range: bool = False,
    multichannel: bool | None = None,
    anti_aliasing: bool | None = True,
    anti_aliasing_sigma: Any = None,
    channel_axis: int | None = None,
) -> np.ndarray:
    """A third axis held channels unless it was said not to."""
    has_channels = channel_axis is not None or (image.ndim == 3 if multichannel is None else multichannel)
    factors = np.broadcast_to(scale, image.ndim - has_channels)
    if has_channels:
        factors = np.insert(factors, (-1 if channel_axis is None else channel_axis) % image.ndim, 1)
    shape = np.round(factors * image.shape).astype(int)
    return resize(image, shape, order, mode, cval, clip, preserve_range, anti_aliasing, anti_aliasing_sigma)


def gaussian(image: Any, sigma: Any = 1, multichannel: bool | None = None, **options: Any) -> np.ndarray:
    """A last axis of three held channels unless it was said not to."""
    if multichannel or (multichannel is None and image.ndim == 3 and image.shape[2] == 3):
        options.setdefault("channel_axis", -1)
    return skimage.filters.gaussian(image, sigma, out=options.pop("output", None), **options)


def _with_channels(module: str, name: str) -> Callable[..., Any]:
    def call(image: Any, *more: Any, **options: Any) -> Any:
        """A third axis held channels unless it was said not to."""
        options.setdefault("channel_axis", -1 if image.ndim == 3 else None)
        return getattr(getattr(skimage, module), name)(image, *more, **options)

    call.__name__ = call.__qualname__ = name
    return call


hog = _with_channels("feature", "hog")
pyramid_expand, pyramid_gaussian, pyramid_reduce = (
    _with_channels("transform", f"pyramid_{name}") for name in ("expand", "gaussian", "reduce")
)


def peak_local_max(image: Any, *, indices: bool = True, **options: Any) -> np.ndarray:
    places = skimage.feature.peak_local_max(image, **options)
    if indices:
        return places
    mask = np.zeros(image.shape, bool)
    mask[tuple(places.T)] = True
    return mask


def threshold_adaptive(image: Any, block_size: int, *more: Any, **options: Any) -> np.ndarray:
    return image > skimage.filters.threshold_local(image, block_size, *more, **options)


def rgb2gray(rgb: Any, **options: Any) -> np.ndarray:
    """A grey picture was left as it was, and alpha was ignored."""
    if rgb.ndim == 2:
        return np.ascontiguousarray(rgb)
    return skimage.color.rgb2gray(rgb if options else rgb[..., :3], **options)


def gray2rgb(image: Any, **options: Any) -> np.ndarray:
    """A coloured picture was left as it was."""
    is_coloured = image.ndim == 3 and image.shape[2] in (3, 4)
    return image if is_coloured else skimage.color.gray2rgb(image, **options)


def circle(r: float, c: float, radius: float, shape: Any = None) -> Any:
    return skimage.draw.disk((r, c), radius, shape=shape)


def compare_mse(im1: Any, im2: Any) -> float:
    return skimage.metrics.mean_squared_error(im1, im2)


def compare_nrmse(im_true: Any, im_test: Any, norm_type: str = "Euclidean") -> float:
    return skimage.metrics.normalized_root_mse(im_true, im_test, normalization=norm_type)


def compare_psnr(im_true: Any, im_test: Any, data_range: Any = None, dynamic_range: Any = None) -> float:
    return skimage.metrics.peak_signal_noise_ratio(im_true, im_test, data_range=data_range or dynamic_range)


def compare_ssim(
    X: Any,
    Y: Any,
    win_size: int | None = None,
    gradient: bool = False,
    data_range: float | None = None,
    multichannel: bool = False,
    dynamic_range: float | None = None,
    **options: Any,
) -> Any:
    """An image of floats was taken to run from -1 to 1."""
    data_range = data_range or dynamic_range or (2 if X.dtype.kind == "f" else None)
    options.setdefault("channel_axis", -1 if multichannel else None)
    return skimage.metrics.structural_similarity(
        X, Y, win_size=win_size, gradient=gradient, data_range=data_range, **options
    )
