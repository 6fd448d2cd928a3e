"""The modules under `tensorflow` that have no file: views of other modules, and compiled schemas."""

import functools
import importlib
import importlib.util
from collections.abc import Iterable
from types import ModuleType
from typing import Any


def fill_view(module: ModuleType, sources: Iterable[str] = ()) -> None:
    """Has `module` offer its submodules, and the names of `sources`, on first use."""

    def loaded() -> Iterable[ModuleType]:
        return (importlib.import_module(f"stillflow.{source}") for source in sources)

    def names() -> list[str]:
        return sorted({name for source in loaded() for name in vars(source) if not name.startswith("_")})

    def find(name: str) -> Any:
        if name == "__all__":
            # No private module had `tf.print`, so `import *` must leave Python's own in place.
            return [found for found in names() if found != "print"]
        if name.isidentifier() and not name.startswith("__"):
            if importlib.util.find_spec(f"{module.__name__}.{name}") is not None:
                return importlib.import_module(f"{module.__name__}.{name}")
            for source in loaded():
                if hasattr(source, name):
                    return getattr(source, name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module).update(__getattr__=find, __dir__=names)


@functools.cache
def schema_modules() -> dict[str, Any]:
    """Each schema file, by the path below `tensorflow` of the module that protoc would make of it."""
    from stillflow.base.protos import FILES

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
