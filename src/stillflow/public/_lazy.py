"""Makes submodules load on first use, which keeps `import tensorflow` quick, and explains missing names."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

from stillflow.api import docstrings, modes, version_checks
from stillflow.api.absent import call_site, record
from stillflow.api.absent.explaining import no_attribute
from stillflow.api.absent.stand_ins import LACKING, in_place_of

_ROOT = __package__
_VERSION_2 = f"{_ROOT}.compat.v2"
# The answer depends on who asks, so no module can hold it.
_VERSION_NAMES = {_ROOT: ["__version__"], f"{_ROOT}.version": ["VERSION"]}


def paths_of(module: ModuleType) -> Iterator[str]:
    """The paths below `tensorflow` by which a module has been imported, its own first."""
    yield module.__name__.removeprefix(_ROOT).removeprefix("tensorflow").lstrip(".")
    if module.__name__.startswith("stillflow."):
        names = [name for name, loaded in list(sys.modules.items()) if loaded is module]
        yield from (name.partition(".")[2] for name in names if name.startswith("tensorflow."))


def _only_in_version_2(path: str, name: str, asker: FrameType) -> Any:
    """A program that turns version 2's behaviour off may use the names that only that version has."""
    if not modes.version_2_was_turned_off():
        return None
    if path.startswith("compat") or name.startswith("_") or record.had(path, name):
        return None
    while asker.f_code.co_name == "__getattr__" and asker.f_back is not None:
        asker = asker.f_back
    # Code tells the versions apart by such names, and its path for version 2 expects eager execution.
    is_feature_test = not call_site.spells_name_out(asker) or call_site.has_fallback(asker)
    if is_feature_test and not modes.needs_version_2():
        return None
    found: Any = importlib.import_module(_VERSION_2)
    for part in record.join(path, name).split("."):
        found = getattr(found, part, None)
    if found is not None:
        modes.note_need_of_version_2()
    return found


def submodules(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` for `package`."""

    def load(name: str) -> Any:
        if name == "__all__" and package == _ROOT:
            # `from tensorflow import *` brings the namespaces too.
            return [found for found in names() if not found.startswith("_")]
        if name in _VERSION_NAMES.get(package, ()):
            return version_checks.version()
        path = package.removeprefix(_ROOT).lstrip(".")
        if not name.isidentifier() or name.startswith("__"):
            raise no_attribute(path, name)
        spec = importlib.util.find_spec(f"{package}.{name}")
        if spec is None or spec.origin == LACKING:
            if (found := _only_in_version_2(path, name, sys._getframe(1))) is not None:
                return found
            return in_place_of(paths_of(sys.modules[package]), name, sys._getframe(1))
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
        if name.startswith(_ROOT):
            docstrings.fill_in(module)
        if name.startswith(f"{_ROOT}.") and module.__name__ == name and "__getattr__" not in vars(module):
            vars(module).setdefault("__path__", [])
            vars(module)["__getattr__"] = submodules(name)[0]


def same_as(module: str, path: str) -> None:
    """Makes `module` a second name for the namespace at `path`, with all that lies below it."""
    sys.modules[module] = importlib.import_module(f"{_ROOT}.{path}")


def equip_second_name(module: ModuleType, path: str) -> None:
    """Has one of our own modules answer for what 1.15's module at `path` had besides."""

    def missing(name: str) -> Any:
        return in_place_of(iter([path]), name, sys._getframe(1))

    vars(module).setdefault("__getattr__", missing)
