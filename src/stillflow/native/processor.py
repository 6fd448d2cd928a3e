"""The CPU that code is generated for."""

import functools
import platform

import numpy as np


def is_x86() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


@functools.cache
def identity() -> str:
    """Differs between CPUs that may not run each other's code, as on machines that share a home folder."""
    if not is_x86():
        features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
        return f"{platform.system()} {platform.machine()} {features}"
    import llvmlite
    from llvmlite import binding

    cpu = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return f"{binding.get_process_triple()} {cpu} {llvmlite.__version__}"
