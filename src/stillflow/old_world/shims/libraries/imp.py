"""The `imp` module, which Python 3.12 removed, for modules written in Python."""

import importlib
import importlib.util
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

PY_SOURCE, PKG_DIRECTORY = 1, 5
new_module, reload = ModuleType, importlib.reload


def load_source(name: str, pathname: str, file: Any = None) -> ModuleType:
    spec: Any = importlib.util.spec_from_file_location(
        name, pathname, loader=SourceFileLoader(name, pathname)
    )
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def find_module(name: str, path: list[str] | None = None) -> tuple[Any, str, tuple[str, str, int]]:
    spec = importlib.util.find_spec(name) if path is None else PathFinder.find_spec(name, path)
    if spec is None or spec.origin is None:
        raise ImportError(f"No module named {name!r}", name=name)
    if spec.submodule_search_locations:
        return None, os.path.dirname(spec.origin), ("", "", PKG_DIRECTORY)
    return open(spec.origin) if spec.has_location else None, spec.origin, (".py", "r", PY_SOURCE)


def load_module(name: str, file: Any, pathname: str, description: tuple[str, str, int]) -> ModuleType:
    is_package = description[2] == PKG_DIRECTORY
    return load_source(name, os.path.join(pathname, "__init__.py") if is_package else pathname)
