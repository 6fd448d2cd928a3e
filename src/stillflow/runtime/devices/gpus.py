"""Finds the GPUs. A machine without a GPU plugin for JAX has none, which is known without loading JAX."""

import functools
import importlib.util
import os
import pkgutil
from typing import Any

from stillflow.base.interrupts import InterruptsHeld

# XLA would otherwise stop at three quarters of a GPU's memory.
_MOST_MEMORY = 0.95


@functools.cache
def plugin() -> str:
    """The kind of GPU that JAX is installed for: "cuda", "rocm", or "" for none."""
    spec = importlib.util.find_spec("jax_plugins")
    names = [x.name for x in pkgutil.iter_modules(spec.submodule_search_locations)] if spec else []
    return next((kind for kind in ("cuda", "rocm") if any(kind in name for name in names)), "")


def find(memory_fraction: float = 0) -> list[Any]:
    """JAX's GPUs. As in TensorFlow, the first call in a process decides how their memory is used."""
    if not plugin():
        return []
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "XLA_CLIENT_MEM_FRACTION" not in os.environ:  # JAX refuses to be given both names
        os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", str(memory_fraction or _MOST_MEMORY))
    with InterruptsHeld():
        from stillflow.runtime.devices import xla

        return xla.devices("gpu")
