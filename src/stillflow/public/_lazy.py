"""Makes submodules load on first use, which keeps `import tensorflow` quick, and explains missing names."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from stillflow.api.absent.explaining import no_attribute

_ROOT = __package__


def submodules(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` for `package`."""

    def load(name: str) -> Any:
        if name == "__all__" and package == _ROOT:
            # `from tensorflow import *` brings the namespaces too.
            return [found for found in names() if not found.startswith("_")]
        is_plain = name.isidentifier() and not name.startswith("__")
        if not is_plain or importlib.util.find_spec(f"{package}.{name}") is None:
            raise no_attribute(package.removeprefix(_ROOT).lstrip("."), name)
        module = importlib.import_module(f"{package}.{name}")
        equip_loaded_modules()
        return module

    def names() -> list[str]:
        module = sys.modules[package]
        return sorted({*vars(module), *(found.name for found in pkgutil.iter_modules(module.__path__))})

    return load, names


def equip_loaded_modules() -> None:
    """Has the plain export lists answer as packages do: private paths lie below some of them."""
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{_ROOT}.") and module.__name__ == name and "__getattr__" not in vars(module):
            vars(module).setdefault("__path__", [])
            vars(module)["__getattr__"] = submodules(name)[0]


def same_as(module: str, path: str) -> None:
    """Makes `module` a second name for the namespace at `path`, with all that lies below it."""
    sys.modules[module] = importlib.import_module(f"{_ROOT}.{path}")
