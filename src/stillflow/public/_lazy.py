"""Makes submodules load on first use, which keeps `import tensorflow` quick, and explains missing names."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from stillflow.api import modes, version_checks
from stillflow.api.absent import record
from stillflow.api.absent.explaining import no_attribute

_ROOT = __package__
_VERSION_2 = f"{_ROOT}.compat.v2"
# The answer depends on who asks, so no module can hold it.
_VERSION_NAMES = {_ROOT: ["__version__"], f"{_ROOT}.version": ["VERSION"]}


def _from_version_2(package: str, name: str) -> Any:
    """A program that turns version 2's behaviour off may use the names that only that version has."""
    path = package.removeprefix(_ROOT).lstrip(".")
    if modes.version_2_was_turned_off() and record.only_in_version_2(path, name):
        return getattr(importlib.import_module(record.join(_VERSION_2, path)), name)
    raise no_attribute(path, name)


def submodules(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` for `package`."""

    def load(name: str) -> Any:
        if name == "__all__" and package == _ROOT:
            # `from tensorflow import *` brings the namespaces too.
            return [found for found in names() if not found.startswith("_")]
        if name in _VERSION_NAMES.get(package, ()):
            return version_checks.version()
        is_plain = name.isidentifier() and not name.startswith("__")
        if not is_plain or importlib.util.find_spec(f"{package}.{name}") is None:
            return _from_version_2(package, name)
        module = importlib.import_module(f"{package}.{name}")
        equip_loaded_modules()
        return module

    def names() -> list[str]:
        module = sys.modules[package]
        below = (found.name for found in pkgutil.iter_modules(module.__path__))
        return sorted({*vars(module), *below, *_VERSION_NAMES.get(package, ())})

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
