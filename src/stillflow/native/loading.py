"""Compiles each kernel for this CPU, once, and registers it with XLA."""

import ctypes
import functools
import hashlib
import os
import threading
from typing import Any

import jax
import numpy as np
from llvmlite import binding, ir

from stillflow.base.code_cache import open_cache
from stillflow.native import processor
from stillflow.native.depthwise_kernel import depthwise_task
from stillflow.native.handler import add_handler
from stillflow.native.layout import Recipe, registers
from stillflow.native.moments_kernel import moments_task
from stillflow.native.product_kernel import product_task
from stillflow.native.update_kernel import update_task
from stillflow.native.winograd_kernel import winograd_task
from stillflow.native.writing import Vectors

_TASKS = {
    "product": product_task,
    "moments": moments_task,
    "winograd": winograd_task,
    "depthwise": depthwise_task,
}
_REGISTERING = threading.Lock()
_ENGINES: dict[str, Any] = {}
"""An engine owns its code, and so must stay alive."""


def _machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return binding.Target.from_default_triple().create_target_machine(cpu, features, opt=2, jit=True)


def _machine_code(kernel: str | Recipe, dtype: np.dtype, machine: Any) -> bytes:
    found = registers()
    assert found is not None
    source = ir.Module()
    task = _TASKS[kernel] if isinstance(kernel, str) else functools.partial(update_task, kernel)
    add_handler(source, task(source, Vectors(dtype.itemsize, found)))
    module = binding.parse_assembly(str(source))
    module.triple = machine.triple
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.PipelineTuningOptions()))
    return machine.emit_object(module)


@functools.cache
def _cached_machine_code(kernel: str | Recipe, dtype: np.dtype) -> bytes:
    cache, key = open_cache(), f"{kernel} {dtype.name} {registers()} {processor.identity()}".encode()
    if (code := cache.get(key) if cache else None) is None:
        code = _machine_code(kernel, dtype, _machine())
        if cache:
            cache.put(key, code)
    return code


@functools.cache
def start_generating(kernel: str | Recipe, dtype: np.dtype) -> threading.Thread:
    """LLVM works in a thread, and without Python's lock, while tracing goes on."""
    thread = threading.Thread(target=_cached_machine_code, args=(kernel, dtype), name="stillflow-kernels")
    thread.start()
    return thread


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
        if name not in _ENGINES:
            start_generating(kernel, dtype).join()
            engine = _load(_cached_machine_code(kernel, dtype))
            handler = ctypes.CFUNCTYPE(None)(engine.get_function_address("handler"))
            jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu")
            _ENGINES[name] = engine


def _load(code: bytes) -> Any:
    yielding = ctypes.windll.kernel32.Sleep if os.name == "nt" else ctypes.CDLL(None).sched_yield  # type: ignore[attr-defined]
    binding.add_symbol("yield_thread", ctypes.cast(yielding, ctypes.c_void_p).value)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine
