"""Has the processor take numbers too small for a float's exponent as zero, as TensorFlow and XLA do.

The setting belongs to a thread, and a new thread inherits it. So the program's own code never runs under it.
"""

import ctypes
import functools
import importlib
import platform
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
# C's `femode_t` on x86-64 Linux: the x87 control word, then the MXCSR register.
_Mode = ctypes.c_uint32 * 2
_FLUSH_TO_ZERO, _DENORMALS_ARE_ZERO = 1 << 15, 1 << 6
_FLUSHING = _FLUSH_TO_ZERO | _DENORMALS_ARE_ZERO
# PyDLL keeps the GIL, which another thread would otherwise take at each of these short calls.
_libc = ctypes.PyDLL(None) if (sys.platform, platform.machine()) == ("linux", "x86_64") else None

# NumPy warns if it first works out a type's limits while denormals are flushed.
for _type in (np.float16, np.float32, np.float64):
    np.finfo(_type)


def _call_with(bits: int, function: Callable[..., T], *arguments: Any) -> T:
    if _libc is None:
        return function(*arguments)
    mode = _Mode()
    _libc.fegetmode(mode)
    before = mode[1]
    try:
        mode[1] = before & ~_FLUSHING | bits
        _libc.fesetmode(mode)
        return function(*arguments)
    finally:
        mode[1] = before
        _libc.fesetmode(mode)


flushed = functools.partial(_call_with, _FLUSHING)
"""`flushed(function, *arguments)` makes that call with denormals flushed."""


@functools.cache
def scipy(package: str) -> ModuleType:
    """A part of SciPy, for a kernel. It starts threads as it loads, and the program shares them."""
    return _call_with(0, importlib.import_module, f"scipy.{package}")
