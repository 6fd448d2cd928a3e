"""Bilinear resizing for the host tier. It needs no compile for each size of image, and frees Python's lock."""

import ctypes
import functools
from collections.abc import Callable, Sequence

import numpy as np

from stillflow.native.processor import is_x86

IS_AVAILABLE = is_x86()
# On a smaller result NumPy loses less than loading LLVM would cost.
_FEWEST_ELEMENTS = 1 << 13


@functools.cache
def _kernel(from_bytes: bool, channels: int) -> Callable[..., None]:
    from stillflow.native import machine_code
    from stillflow.native.resize_kernel import add_resize

    write = functools.partial(add_resize, from_bytes=from_bytes, channels=channels)
    code = machine_code.generated(f"resize {from_bytes} {channels}", write)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 11)(machine_code.load(code, "resize"))


def pays(result_size: int) -> bool:
    return IS_AVAILABLE and result_size >= _FEWEST_ELEMENTS


def bilinear(images: np.ndarray, rows: Sequence[np.ndarray], columns: Sequence[np.ndarray]) -> np.ndarray:
    """Each axis comes as two contiguous matrices: the pair of positions that each output reads, and weights."""
    from_bytes = images.dtype == np.uint8
    images = np.ascontiguousarray(images, np.uint8 if from_bytes else np.float32)
    batch, height, width, channels = images.shape
    result = np.empty((batch, len(rows[0]), len(columns[0]), channels), np.float32)
    axes = [
        number
        for (taps, weights), size in ((rows, height), (columns, width))
        for number in (taps.ctypes.data, weights.ctypes.data, size, len(taps))
    ]
    _kernel(from_bytes, channels)(images.ctypes.data, result.ctypes.data, batch, *axes)
    return result
