"""Calls a kernel from traced code. Nothing here loads JAX or LLVM until one is called."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from stillflow.native.layout import registers

_USED: set[tuple[str, np.dtype]] = set()


def supports(dtype: np.dtype) -> bool:
    return dtype in (np.float32, np.float64) and registers() is not None


def lanes(dtype: np.dtype) -> int:
    found = registers()
    assert found is not None
    return found.size // dtype.itemsize


def call_kernel(kernel: str, description: np.ndarray, first: Any, second: Any, shape: tuple[int, ...]) -> Any:
    """`register(used_kernels())` must come between tracing this and compiling it."""
    import jax

    from stillflow.native.loading import start_generating, target_name

    dtype = np.dtype(first.dtype)
    _USED.add((kernel, dtype))
    start_generating(kernel, dtype)
    call = jax.ffi.ffi_call(target_name(kernel, dtype), jax.ShapeDtypeStruct(shape, dtype))
    return call(description, first, second)


def used_kernels() -> list[tuple[str, np.dtype]]:
    """Those that any code traced in this process calls."""
    return list(_USED)


def register(kernels: Iterable[tuple[str, np.dtype]]) -> None:
    """XLA looks a kernel up as it compiles or loads the code that calls it."""
    for kernel, dtype in kernels:
        from stillflow.native import loading

        loading.register(kernel, dtype)
