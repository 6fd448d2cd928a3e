"""Compiles each kernel for this CPU, once, and registers it with XLA."""

import ctypes
import functools
import hashlib
import os
import threading
from concurrent.futures import Future

import jax
import numpy as np
from llvmlite import binding

from stillflow.base import background
from stillflow.native import machine_code
from stillflow.native.depthwise_kernel import depthwise_task
from stillflow.native.handler import add_handler
from stillflow.native.layout import Recipe, registers
from stillflow.native.max_pool_kernel import max_pool_task
from stillflow.native.moments_kernel import moments_task
from stillflow.native.product_kernel import product_task
from stillflow.native.rows_kernel import rows_task
from stillflow.native.update_kernel import update_task
from stillflow.native.winograd_kernel import winograd_task
from stillflow.native.writing import Vectors

_TASKS = {
    "product": product_task,
    "moments": moments_task,
    "winograd": winograd_task,
    "depthwise": depthwise_task,
    "max_pool": max_pool_task,
    "rows": rows_task,
}
_REGISTERING = threading.Lock()
_REGISTERED: set[str] = set()


def _machine_code(kernel: str | Recipe, dtype: np.dtype) -> bytes:
    found = registers()
    assert found is not None
    task = _TASKS[kernel] if isinstance(kernel, str) else functools.partial(update_task, kernel)
    return machine_code.generated(
        f"{kernel} {dtype.name} {found}",
        lambda module: add_handler(module, task(module, Vectors(dtype.itemsize, found))),
    )


@functools.cache
def start_generating(kernel: str | Recipe, dtype: np.dtype) -> Future[bytes]:
    """LLVM works in a thread, and without Python's lock, while tracing goes on."""
    return background.start(_machine_code, kernel, dtype)


@functools.cache
def target_name(kernel: str | Recipe, dtype: np.dtype) -> str:
    """What a compiled segment calls the kernel by."""
    name = (
        kernel if isinstance(kernel, str) else f"update_{hashlib.sha256(repr(kernel).encode()).hexdigest()}"
    )
    return f"stillflow_{name}_{dtype.name}"


def register(kernel: str | Recipe, dtype: np.dtype) -> None:
    name = target_name(kernel, dtype)
    with _REGISTERING:
        if name not in _REGISTERED:
            code = start_generating(kernel, dtype).result()
            yielding = ctypes.windll.kernel32.Sleep if os.name == "nt" else ctypes.CDLL(None).sched_yield  # type: ignore[attr-defined]
            binding.add_symbol("yield_thread", ctypes.cast(yielding, ctypes.c_void_p).value)
            handler = ctypes.CFUNCTYPE(None)(machine_code.load(code, "handler"))
            jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu")
            _REGISTERED.add(name)
