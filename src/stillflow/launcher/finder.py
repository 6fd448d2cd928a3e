"""The import hook that answers for `tensorflow` and every module below it."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, ModuleType
from typing import Any

from stillflow.launcher import made_modules
from stillflow.launcher.aliases import ALIASES

_PUBLIC = "stillflow.public"
# TensorBoard takes any `tensorflow` for version 2, and uses its own readers if this module exists.
_TENSORBOARD_WITHOUT_TENSORFLOW = "tensorboard.compat.notf"


class _Loader:
    def __init__(self, fill: Callable[[ModuleType], None]) -> None:
        self.exec_module = fill

    def create_module(self, spec: ModuleSpec) -> None:
        return None


class _SecondName(_Loader):
    """Loads a module under its own name, so that there is one copy however it is imported."""

    def __init__(self, target: Any) -> None:
        super().__init__(self._substitute)
        self._target = target

    def _substitute(self, module: ModuleType) -> None:
        target = sys.modules[module.__name__] = importlib.import_module(self._target.name)
        # Python looks for private paths such as `contrib.rnn.python` only below a package.
        path = target.__name__.removeprefix(f"{_PUBLIC}.")
        if any(known.startswith(f"{path}.") for known in ALIASES):
            vars(target).setdefault("__path__", [])

    def get_code(self, name: str) -> CodeType:
        """What `python -m` runs."""
        return self._target.loader.get_code(self._target.name)


def _spec(name: str, loader: Any, origin: str | None = None, is_package: bool = True) -> ModuleSpec:
    return ModuleSpec(name, loader, origin=origin, is_package=is_package)


def _second_name(name: str, target_name: str) -> ModuleSpec | None:
    target = importlib.util.find_spec(target_name)
    if target is None:
        return None
    return _spec(name, _SecondName(target), target.origin, target.submodule_search_locations is not None)


def _filler(path: str) -> Callable[[ModuleType], None] | None:
    """What fills the module at `path` below `tensorflow`, if it is one that has no file."""
    if path in ALIASES:
        return partial(made_modules.fill_view, sources=ALIASES[path])
    schemas = made_modules.schema_modules()
    if path in schemas:
        return partial(made_modules.fill_schema, file=schemas[path])
    if any(known.startswith(f"{path}.") for known in (*ALIASES, *schemas)):
        return made_modules.fill_view
    return None


class _Finder:
    def find_spec(
        self, name: str, search_path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == "tensorflow":
            return _second_name(name, _PUBLIC)
        if name == _TENSORBOARD_WITHOUT_TENSORFLOW:
            return _spec(name, _Loader(lambda module: None))
        if not name.startswith(("tensorflow.", f"{_PUBLIC}.")):
            return None
        # The parent may have many names. Its own is the one to go by.
        parent, _, child = name.rpartition(".")
        own_name = f"{getattr(sys.modules.get(parent), '__name__', parent)}.{child}"
        if search_path and PathFinder.find_spec(own_name, search_path):
            return None if name == own_name else _second_name(name, own_name)
        path = own_name.removeprefix(f"{_PUBLIC}.").removeprefix("tensorflow.")
        if isinstance(row := ALIASES.get(path), str):
            return _second_name(name, f"stillflow.{row}")
        if (fill := _filler(path)) is None:
            return None
        if name == f"tensorflow.{path}":
            return _spec(name, _Loader(fill))
        return _second_name(name, f"tensorflow.{path}")


_FINDER = _Finder()


def redirect_imports() -> None:
    loaded = sys.modules.get("tensorflow")
    if loaded is not None and loaded is not sys.modules.get(_PUBLIC):
        raise RuntimeError(
            f"Another TensorFlow is already imported: {loaded!r}. "
            "Restart Python, and call stillflow.install() before anything imports tensorflow."
        )
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
