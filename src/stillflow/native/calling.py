"""Calls a kernel from traced code. Nothing here loads JAX or LLVM until one is called."""

from typing import Any

import numpy as np

from stillflow.native.layout import registers


def supports(dtype: np.dtype) -> bool:
    return dtype in (np.float32, np.float64) and registers() is not None


def lanes(dtype: np.dtype) -> int:
    found = registers()
    assert found is not None
    return found.size // dtype.itemsize


def call_kernel(kernel: str, description: np.ndarray, first: Any, second: Any, shape: tuple[int, ...]) -> Any:
    import jax

    from stillflow.native.loading import target_name

    dtype = np.dtype(first.dtype)
    call = jax.ffi.ffi_call(target_name(kernel, dtype), jax.ShapeDtypeStruct(shape, dtype))
    return call(description, first, second)
