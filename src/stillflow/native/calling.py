"""Calls a kernel from traced code. Nothing here loads JAX or LLVM until one is called."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stillflow.native.layout import Recipe, registers

_USED: set[tuple[str | Recipe, np.dtype]] = set()


def supports(dtype: np.dtype) -> bool:
    return dtype in (np.float32, np.float64) and registers() is not None


def lanes(dtype: np.dtype) -> int:
    found = registers()
    assert found is not None
    return found.size // dtype.itemsize


def _target(kernel: str | Recipe, dtype: np.dtype) -> str:
    """`register(used_kernels())` must come between tracing a call to this and compiling it."""
    from stillflow.native.loading import start_generating, target_name

    _USED.add((kernel, dtype))
    start_generating(kernel, dtype)
    return target_name(kernel, dtype)


def _call(target: str, results: Any, operands: Sequence[Any], **options: Any) -> Any:
    import jax

    return jax.ffi.ffi_call(target, results, **options)(*operands)


def call_kernel(kernel: str, description: np.ndarray, operands: Sequence[Any], shape: tuple[int, ...]) -> Any:
    import jax

    dtype = np.dtype(operands[0].dtype)
    return _call(_target(kernel, dtype), jax.ShapeDtypeStruct(shape, dtype), [description, *operands])


def call_in_place(kernel: Recipe, description: np.ndarray, operands: Sequence[Any], count: int) -> Any:
    """The new values of the first `count` operands."""
    import jax

    results = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in operands[:count]]
    aliases = {position + 1: position for position in range(count)}
    target = _target(kernel, results[0].dtype)
    return _call(target, results, [description, *operands], input_output_aliases=aliases)


def used_kernels() -> list[tuple[str | Recipe, np.dtype]]:
    """Those that any code traced in this process calls."""
    return list(_USED)


def register(kernels: Iterable[tuple[str | Recipe, np.dtype]]) -> None:
    """XLA looks a kernel up as it compiles or loads the code that calls it."""
    for kernel, dtype in kernels:
        from stillflow.native import loading

        loading.register(kernel, dtype)
