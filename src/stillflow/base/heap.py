"""Keeps the memory that each step allocates anew, such as batches and XLA's scratch, mapped.

glibc would hand it back to the system at once. Faulting it in again can take a third of a step.
"""

import contextlib
import ctypes
import functools
import mmap
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_LARGEST_KEPT = 32 << 20
_USUAL_MMAP_MAX = 65536


class _FromTheHeap:
    """While it is entered, large blocks come from the heap, which keeps room for the largest."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._libc.malloc.restype = ctypes.c_void_p
        # The highest values that glibc gives these by itself, once it has seen large blocks freed.
        self._libc.mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT)
        self._libc.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_KEPT)
        self._kept = _LARGEST_KEPT

    def keep(self, size: int) -> None:
        if size <= self._kept:
            return
        self._kept = size
        self._libc.mallopt(_TRIM_THRESHOLD, 2 * size if size < 1 << 30 else -1)
        with self:
            block = self._libc.malloc(ctypes.c_size_t(size))
        if block:
            start = ctypes.c_void_p(block - block % mmap.PAGESIZE)
            self._libc.madvise(start, ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
            self._libc.free(ctypes.c_void_p(block))

    def __enter__(self) -> None:
        self._libc.mallopt(_MMAP_MAX, 0)

    def __exit__(self, *exception: object) -> None:
        self._libc.mallopt(_MMAP_MAX, _USUAL_MMAP_MAX)


@functools.cache
def tuned_heap() -> _FromTheHeap | None:
    """The first call tunes it. None with another C library."""
    return _FromTheHeap() if platform.libc_ver()[0] == "glibc" else None


def reusing_memory(size: int) -> contextlib.AbstractContextManager[None]:
    """What to enter around work that allocates a block of `size` bytes in every step."""
    if size < _LARGEST_KEPT or (heap := tuned_heap()) is None:
        return contextlib.nullcontext()
    heap.keep(size)
    return heap
