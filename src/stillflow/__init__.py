"""Stillflow runs TensorFlow 1.x programs. `import stillflow as tf` gives TensorFlow's namespace."""

import importlib
import os
from typing import Any

from stillflow.base import start_time as _start_time  # noqa: F401

# After a product, OpenBLAS's threads spin for 2^28 cycles, on cores that XLA needs. 2^20 is a third of a
# millisecond: with less, they must be woken for each product of a series. It reads this as NumPy loads.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")


def install() -> None:
    """Makes `import tensorflow` give Stillflow, here and in the Pythons that this process starts."""
    from stillflow.launcher.finder import redirect_imports
    from stillflow.launcher.processes import include_children
    from stillflow.launcher.tracebacks import hide_internal_frames

    redirect_imports()
    include_children()
    hide_internal_frames()


def __getattr__(name: str) -> Any:
    return getattr(importlib.import_module("stillflow.public"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *dir(importlib.import_module("stillflow.public"))})
