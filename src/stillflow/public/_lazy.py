"""Makes a package's submodules load on first use, which keeps `import tensorflow` quick."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType


def submodules(package: str) -> tuple[Callable[[str], ModuleType], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` for `package`."""

    def load(name: str) -> ModuleType:
        if not name.isidentifier() or importlib.util.find_spec(f"{package}.{name}") is None:
            shown = package.replace("stillflow.public", "tensorflow")
            raise AttributeError(f"module {shown!r} has no attribute {name!r}")
        return importlib.import_module(f"{package}.{name}")

    def names() -> list[str]:
        module = sys.modules[package]
        return sorted({*vars(module), *(found.name for found in pkgutil.iter_modules(module.__path__))})

    return load, names
