"""Calls a kernel from traced code. Nothing here loads JAX or LLVM until one is called."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from stillflow.native.layout import Recipe, registers

_USED: set[tuple[str | Recipe, np.dtype]] = set()
_ALLOWED = ContextVar("kernels_allowed", default=True)


class KernelCallError(Exception):
    """JAX does not take a call to a kernel in the form that it used to."""


@contextlib.contextmanager
def without_kernels() -> Iterator[None]:
    """What is traced meanwhile uses XLA's own ops."""
    token = _ALLOWED.set(False)
    try:
        yield
    finally:
        _ALLOWED.reset(token)


def supports(dtype: np.dtype) -> bool:
    return _ALLOWED.get() and dtype in (np.float32, np.float64) and registers() is not None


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

    try:
        return jax.ffi.ffi_call(target, results, **options)(*operands)
    except Exception as error:
        raise KernelCallError(f"{type(error).__name__}: {error}") from error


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
    return list(_USED) if _ALLOWED.get() else []


def register(kernels: Iterable[tuple[str | Recipe, np.dtype]]) -> None:
    """XLA looks a kernel up as it compiles or loads the code that calls it."""
    for kernel, dtype in kernels:
        from stillflow.native import loading

        loading.register(kernel, dtype)
