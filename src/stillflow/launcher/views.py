"""A module of 1.15 as a view: each name is found, when it is first asked for, where Stillflow has it."""

import builtins
import functools
import importlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from stillflow.api.absent import record
from stillflow.api.absent.explaining import no_attribute
from stillflow.api.absent.record import Sort
from stillflow.api.absent.stand_ins import LACKING, in_place_of
from stillflow.api.extending.registries import built_in_gradient
from stillflow.api.generated_ops import op_function
from stillflow.graph.registry import RULES

_MISSING = object()


def _at(home: str) -> Any:
    """What Stillflow has at a path below `tensorflow`."""
    parent, _, name = home.rpartition(".")
    if parent == "raw_ops":
        return op_function(name) if name in RULES else _MISSING
    if parent == "gradient":
        return built_in_gradient(name) or _MISSING
    try:
        if "python" in parent.split("."):
            return getattr(importlib.import_module(f"tensorflow.{parent}"), name)
        return functools.reduce(getattr, home.split("."), importlib.import_module("tensorflow"))
    except (AttributeError, ImportError):
        return _MISSING


def _hides_submodule(path: str, name: str) -> bool:
    """A package may hold a function with the name of its module, as with `arg_scope`."""
    entry = record.entries(path).get(name)
    return entry is not None and entry.sort is not Sort.MODULE


def _is_export_list(source: str) -> bool:
    return "._" in source


def _defined_in(source: ModuleType, name: str) -> Any:
    """What `source` has by that name, unless it imported it for its own use."""
    value = vars(source).get(name, _MISSING)
    owner = sys.modules.get(getattr(value, "__module__", None) or "", source)
    is_imported = callable(value) and owner is not source and vars(owner).get(name) is value
    return _MISSING if is_imported else value


def _is_namesake(path: str, namespace: str, name: str) -> bool:
    """Whether 1.15's module and its public namespace have two objects by this name."""
    own, public = record.entries(path).get(name), record.entries(namespace).get(name)
    if own is None or public is None or own.sort not in (Sort.FUNCTION, Sort.CLASS, Sort.EXCEPTION):
        return False
    return {record.join(path, name), *own.homes}.isdisjoint({record.join(namespace, name), *public.homes})


class _View(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        """Importing a submodule sets it as an attribute."""
        if not (isinstance(value, ModuleType) and _hides_submodule(self.__name__.partition(".")[2], name)):
            super().__setattr__(name, value)


def _loaded(sources: Iterable[str]) -> Iterator[ModuleType]:
    return (importlib.import_module(f"stillflow.{source}") for source in sources)


def _candidates(path: str, sources: tuple[str, ...], name: str) -> Iterator[Any]:
    """What the name may be, the surest first. `launcher/aliases` gives the rules."""
    entry = record.entries(path).get(name)
    spec = None if _hides_submodule(path, name) else importlib.util.find_spec(f"tensorflow.{path}.{name}")
    if spec and spec.origin != LACKING:
        yield importlib.import_module(f"tensorflow.{path}.{name}")
    yield from (vars(source).get(name, _MISSING) for source in _loaded(filter(_is_export_list, sources)))
    yield from map(_at, entry.homes if entry else ())
    for source in sources:
        module = importlib.import_module(f"stillflow.{source}")
        if source.partition(".")[0] != "public":
            yield _defined_in(module, name) if entry else vars(module).get(name, _MISSING)
        elif name in dir(module) and not _is_namesake(path, source.partition(".")[2], name):
            yield getattr(module, name)
    if entry and entry.sort is Sort.LITERAL:
        yield entry.literal
    # Until 1.8, the generated functions that no public name exported began with an underscore.
    if (home := record.names(path).get(name.removeprefix("_"), "")).startswith("raw_ops."):
        yield _at(home)


def fill_view(module: ModuleType, sources: tuple[str, ...] = ()) -> None:
    """Has `module` offer its submodules, its second names in 1.15 and the names of `sources`, lazily."""
    path = module.__name__.removeprefix("tensorflow.")

    def lookup(name: str) -> Any:
        if name in vars(module):
            return vars(module)[name]
        return next((found for found in _candidates(path, sources, name) if found is not _MISSING), _MISSING)

    def names() -> list[str]:
        if recorded := record.names(path):
            return [name for name in recorded if not name.startswith("_") and lookup(name) is not _MISSING]
        offered = {name for source in _loaded(sources) for name in vars(source) if not name.startswith("_")}
        return sorted(offered - set(vars(builtins)))

    def find(name: str) -> Any:
        if name == "__all__":
            return names()
        if not name.isidentifier() or name.startswith("__"):
            raise no_attribute(path, name)
        if (found := lookup(name)) is _MISSING:
            return in_place_of(iter([path]), name, sys._getframe(1))
        vars(module)[name] = found
        return found

    vars(module).update(__getattr__=find, __dir__=names, __path__=[])
    module.__class__ = _View
