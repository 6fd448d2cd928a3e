"""Compiles each kernel for this CPU, once, and registers it with XLA."""

import ctypes
import functools
import os
from typing import Any

import jax
import numpy as np
from llvmlite import binding, ir

from stillflow.native.handler import add_handler
from stillflow.native.layout import registers
from stillflow.native.moments_kernel import moments_task
from stillflow.native.product_kernel import product_task
from stillflow.native.writing import Vectors

_TASKS = {"product": product_task, "moments": moments_task}


def _machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return binding.Target.from_default_triple().create_target_machine(cpu, features, opt=2, jit=True)


def _machine_code(kernel: str, dtype: np.dtype, machine: Any) -> bytes:
    found = registers()
    assert found is not None
    source = ir.Module()
    add_handler(source, _TASKS[kernel](source, Vectors(dtype.itemsize, found)))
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
def _loaded(kernel: str, dtype: np.dtype) -> Any:
    """The engine, which owns the code and so must stay alive."""
    yielding = ctypes.windll.kernel32.Sleep if os.name == "nt" else ctypes.CDLL(None).sched_yield  # type: ignore[attr-defined]
    binding.add_symbol("yield_thread", ctypes.cast(yielding, ctypes.c_void_p).value)
    machine = _machine()
    code = _machine_code(kernel, dtype, machine)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


@functools.cache
def target_name(kernel: str, dtype: np.dtype) -> str:
    """What a compiled segment calls the kernel by."""
    name = f"stillflow_{kernel}_{dtype.name}"
    handler = ctypes.CFUNCTYPE(None)(_loaded(kernel, dtype).get_function_address("handler"))
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu")
    return name
