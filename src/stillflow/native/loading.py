"""Compiles each kernel for this CPU, once, and registers it with XLA."""

import ctypes
import functools
import os
import threading
from concurrent.futures import Future

import jax
import numpy as np
from llvmlite import binding

from stillflow.base import background
from stillflow.native import machine_code
from stillflow.native.depthwise_kernel import depthwise_task
from stillflow.native.handler import TOO_SMALL, add_handler
from stillflow.native.layout import Field, Target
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
_REGISTERED: set[Target] = set()
_is_interface_known = False


def _machine_code(target: Target) -> bytes:
    kernel, vectors = target.kernel, Vectors(target.dtype.itemsize, target.registers)
    task = _TASKS[kernel] if isinstance(kernel, str) else functools.partial(update_task, kernel)
    return machine_code.generated(
        target.name, lambda module: add_handler(module, task(module, vectors)), target.registers.withheld
    )


@functools.cache
def start_generating(target: Target) -> Future[bytes]:
    """LLVM works in a thread, and without Python's lock, while tracing goes on."""
    return background.start(_machine_code, target)


@functools.cache
def handler_address(target: Target) -> int:
    code = start_generating(target).result()
    yielding = ctypes.windll.kernel32.Sleep if os.name == "nt" else ctypes.CDLL(None).sched_yield  # type: ignore[attr-defined]
    binding.add_symbol("yield_thread", ctypes.cast(yielding, ctypes.c_void_p).value)
    return machine_code.load(code, "handler")


def _try_interface(target: Target) -> None:
    """Only a call shows XLA's structs. A step's own would fail too late, with its variables given away."""
    no_tasks = np.zeros(Field.TASKS + 1, np.int64)
    result = jax.ShapeDtypeStruct(no_tasks.shape, no_tasks.dtype)
    answer = jax.jit(jax.ffi.ffi_call(target.name, result, input_output_aliases={0: 0}))(no_tasks)
    if not np.asarray(answer).any():
        raise RuntimeError(TOO_SMALL)


def register(target: Target) -> None:
    global _is_interface_known
    with _REGISTERING:
        if target not in _REGISTERED:
            handler = ctypes.CFUNCTYPE(None)(handler_address(target))
            jax.ffi.register_ffi_target(target.name, jax.ffi.pycapsule(handler), platform="cpu")
            _REGISTERED.add(target)
        if not _is_interface_known:
            _try_interface(target)
            _is_interface_known = True
