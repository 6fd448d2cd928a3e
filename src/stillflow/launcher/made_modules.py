"""The modules under `tensorflow` that have no file: views of other modules, and compiled schemas."""

import builtins
import functools
import importlib
import importlib.util
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any

from stillflow.api.absent import record
from stillflow.api.absent.explaining import explain, no_attribute
from stillflow.api.generated_ops import op_function
from stillflow.base.protos import FILES
from stillflow.graph.registry import RULES
from stillflow.launcher.aliases import ALIASES, SAME_MODULES, sources_of

_MISSING = object()


def _at(home: str) -> Any:
    """What Stillflow has at a path below `tensorflow`."""
    parent, _, name = home.rpartition(".")
    if parent == "raw_ops":
        return op_function(name) if name in RULES else _MISSING
    try:
        if home in record.modules("private"):
            return importlib.import_module(f"tensorflow.{home}")
        return functools.reduce(getattr, home.split("."), importlib.import_module("tensorflow"))
    except (AttributeError, ImportError):
        return _MISSING


def _hides_submodule(path: str, name: str) -> bool:
    """A package may hold a function with the name of its module, as with `arg_scope`."""
    home = record.names(path).get(name)
    return bool(home) and not record.is_module(str(home))


class _View(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        """Importing a submodule sets it as an attribute."""
        if not (isinstance(value, ModuleType) and _hides_submodule(self.__name__.partition(".")[2], name)):
            super().__setattr__(name, value)


def fill_view(module: ModuleType, sources: Iterable[str] = ()) -> None:
    """Has `module` offer its submodules, its second names in 1.15 and the names of `sources`, lazily."""
    path = module.__name__.removeprefix("tensorflow.")

    def loaded() -> Iterable[ModuleType]:
        return (importlib.import_module(f"stillflow.{source}") for source in sources)

    def candidates(name: str) -> Iterator[Any]:
        if not _hides_submodule(path, name) and importlib.util.find_spec(f"{module.__name__}.{name}"):
            yield importlib.import_module(f"{module.__name__}.{name}")
        if home := record.names(path).get(name):
            yield _at(home)
        yield from (vars(source).get(name, _MISSING) for source in loaded())
        yield from (getattr(source, name) for source in loaded() if name in dir(source))
        # Until 1.8, the generated functions that no public name exported began with an underscore.
        if (home := record.names(path).get(name.removeprefix("_"), "")).startswith("raw_ops."):
            yield _at(home)

    def lookup(name: str) -> Any:
        return next((found for found in candidates(name) if found is not _MISSING), _MISSING)

    def names() -> list[str]:
        if recorded := record.names(path):
            return [name for name in recorded if lookup(name) is not _MISSING]
        offered = {name for source in loaded() for name in vars(source) if not name.startswith("_")}
        return sorted(offered - set(vars(builtins)))

    def find(name: str) -> Any:
        if name == "__all__":
            return names()
        found = lookup(name) if name.isidentifier() and not name.startswith("__") else _MISSING
        if found is _MISSING:
            raise no_attribute(path, name)
        vars(module)[name] = found
        return found

    vars(module).update(__getattr__=find, __dir__=names, __path__=[])
    module.__class__ = _View


@functools.cache
def schema_modules() -> dict[str, Any]:
    """Each schema file, by the path below `tensorflow` of the module that protoc would make of it."""
    return {
        name.removeprefix("tensorflow/").removesuffix(".proto").replace("/", ".") + "_pb2": file
        for name, file in FILES.items()
    }


def fill_schema(module: ModuleType, file: Any) -> None:
    protos = importlib.import_module("stillflow.base.protos")
    names = vars(module)
    names["DESCRIPTOR"] = file
    for name in (*file.message_types_by_name, *file.enum_types_by_name):
        names[name] = getattr(protos, name)
    for enum in file.enum_types_by_name.values():
        names.update({value.name: value.number for value in enum.values})


def filler(path: str) -> Callable[[ModuleType], None] | None:
    """What fills the module at `path` below `tensorflow`, if it is one that has no file."""
    if path in ALIASES:
        return functools.partial(fill_view, sources=sources_of(path))
    if path in schema_modules():
        return functools.partial(fill_schema, file=schema_modules()[path])
    # Programs import many private modules that they never use, so each of 1.15's imports.
    is_parent = any(known.startswith(f"{path}.") for known in (*ALIASES, *SAME_MODULES, *schema_modules()))
    return fill_view if is_parent or record.is_importable(path) and path not in record.modules("public") else None


def no_module(name: str, path: str, by_from: bool) -> ImportError:
    """The error for `import name`. `from a import b` would put its own in place of a ModuleNotFoundError."""
    parent, _, child = name.rpartition(".")
    reason = explain(path.rpartition(".")[0], child)
    if by_from:
        shown = record.join("tensorflow", path.rpartition(".")[0])
        return ImportError(f"cannot import name {child!r} from {shown!r}. {reason}", name=parent)
    return ModuleNotFoundError(f"No module named {name!r}. {reason}", name=name)
