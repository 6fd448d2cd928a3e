"""How libraries that were split off from TensorFlow declare and tidy their public names."""

import functools
import importlib
import re
import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from stillflow.api.logging import get_logger

_hidden: dict[str, tuple[ModuleType, Any]] = {}


class api_export:
    """Notes public names on what it decorates. Only TensorFlow's own build turned those into modules."""

    def __init__(self, *args: str, **kwargs: Any) -> None:
        prefix = {"tensorflow": "tf"}.get(api_name := kwargs.get("api_name", "tensorflow"), api_name)
        self._attribute = f"_{prefix}_api_names"
        self._names, self._names_v1 = args, kwargs.get("v1", args)

    def __call__(self, func: Any) -> Any:
        setattr(func, self._attribute, self._names)
        setattr(func, f"{self._attribute}_v1", self._names_v1)
        return func

    def export_constant(self, module_name: str, name: str) -> None:
        listed = vars(sys.modules[module_name]).setdefault(self._attribute.replace("names", "constants"), [])
        listed.append((self._names, name))


tf_export = functools.partial(api_export, api_name="tensorflow")
keras_export = functools.partial(api_export, api_name="keras")
estimator_export = functools.partial(api_export, api_name="estimator")


def make_all(module_name: str, doc_string_modules: Iterable[ModuleType] | None = None) -> list[str]:
    """The module's names that a docstring lists as `@@name`."""
    module = sys.modules[module_name]
    text = "\n".join(each.__doc__ or "" for each in doc_string_modules or [module])
    return [name for name in dict.fromkeys(re.findall(r"(?m)^@@(\w+)$", text)) if name in vars(module)]


def remove_undocumented(
    module_name: str,
    allowed_exception_list: Iterable[str] | None = None,
    doc_string_modules: Iterable[ModuleType] | None = None,
) -> None:
    module = sys.modules[module_name]
    kept = {*make_all(module_name, doc_string_modules), *(allowed_exception_list or ())}
    for name in [name for name in vars(module) if name not in kept and not name.startswith("_")]:
        _hidden[f"{module_name}.{name}"] = module, vars(module).pop(name)


def reveal_undocumented(symbol_name: str, target_module: ModuleType | None = None) -> None:
    if symbol_name not in _hidden:
        raise LookupError(f"{symbol_name} is not a name that remove_undocumented has hidden.")
    module, value = _hidden[symbol_name]
    setattr(target_module or module, symbol_name.rpartition(".")[2], value)


class LazyLoader(ModuleType):
    """Stands for a module until it is first used, and then puts that in its own place."""

    def __init__(
        self, local_name: str, parent_module_globals: dict[str, Any], name: str, warning: str | None = None
    ) -> None:
        super().__init__(name)
        self._local_name, self._parent_module_globals = local_name, parent_module_globals
        self._warning = warning

    def _load(self) -> ModuleType:
        module = self._parent_module_globals[self._local_name] = importlib.import_module(self.__name__)
        if self._warning:
            get_logger().warning(self._warning)
            self._warning = None
        return module

    def __getattr__(self, item: str) -> Any:
        return getattr(self._load(), item)

    def __dir__(self) -> list[str]:
        return dir(self._load())


def for_documentation(obj: Callable[..., Any]) -> Callable[..., Any]:
    """Serves the decorators of `doc_controls`, which only TensorFlow's documentation generator read."""
    return obj
