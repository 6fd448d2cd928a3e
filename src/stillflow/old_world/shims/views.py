"""What old code holds in place of a module: the module itself, with its old names added."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter, methodcaller
from types import ModuleType
from typing import Any

from stillflow.old_world.ownership import is_old_code
from stillflow.old_world.shims.table import ALIASES, Shims


@functools.cache
def load(target: str) -> Any:
    module_name, _, name = target.partition(":")
    module = importlib.import_module(module_name, __package__)
    return attrgetter(name)(module) if name else module


def _parents(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts))]


def _first(sources: list[ModuleType], attribute: str) -> Any:
    for source in sources[:-1]:
        if hasattr(source, attribute):
            return getattr(source, attribute)
    return getattr(sources[-1], attribute)


class _Builtins:
    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, ("builtins",)


def _pickled(name: str) -> tuple[Any, ...]:
    """An import by the main program. A joblib worker gets a view, yet the pickle names nothing of ours."""
    return methodcaller("__import__", name, {"__name__": "__main__"}, None, ("__name__",)), (_Builtins(),)


class Views:
    """The views for one table. Each is made once, so that old modules share it.

    `adapt` is given each "module:name" of `adapted` with its value, and returns what old code is to call.
    """

    def __init__(
        self,
        shims: Shims,
        adapted: Iterable[str] = (),
        adapt: Callable[[str, Any], Any] = lambda key, value: value,
    ) -> None:
        self.shims, self._adapt = shims, adapt
        self._adapted = [key.partition(":")[::2] for key in adapted]
        self._paths = {*shims.modules, *shims.removed, *shims.changed}
        leaves = [*self._paths, *map(".".join, self._adapted)]
        self.covered = {*shims.modules, *(parent for path in leaves for parent in _parents(path))}
        self._made: dict[str, ModuleType] = {}

    def is_gone(self, name: str) -> bool:
        """A top-level module may still be there, or the program may have its own by that name."""
        if name not in self.shims.modules:
            return False
        top = name.partition(".")[0]
        return top not in self.shims.modules or (
            top not in sys.modules and importlib.util.find_spec(top) is None
        )

    def get(self, name: str) -> ModuleType:
        name = ALIASES.get(name, name)
        if name not in self.covered:
            return importlib.import_module(name)
        if name not in self._made:
            sources = self.shims.modules[name] if self.is_gone(name) else name
            self._made[name] = self._view(name, [load(source) for source in sources.split()])
        return self._made[name]

    def concerns(self, name: str, wanted: Sequence[str] | None) -> bool:
        return (name if wanted else name.partition(".")[0]) in self.covered

    def answer(self, name: str, wanted: Sequence[str] | None) -> ModuleType:
        """What `__import__` returns for `import name`, or for `from name import wanted`."""
        module = self.get(name)
        if not wanted:
            return self.get(name.partition(".")[0])
        if not self.is_gone(name):
            # This loads those that are submodules. Without globals, the call counts as no old code's.
            __import__(name, fromlist=[item for item in wanted if f"{name}.{item}" not in self._paths])
        return module

    def _view(self, name: str, sources: list[ModuleType]) -> ModuleType:
        real, shims, get = sources[0], self.shims, self.get
        children = ((path, *path.rpartition(".")) for path in {*self._paths, *self.covered, *ALIASES})
        paths = {attribute: path for path, parent, _, attribute in children if parent == name}
        # A name of the first source hides the second's, whose arguments may be others.
        keys = {
            each: f"{module}:{each}"
            for module, each in self._adapted
            if module in (name, real.__name__) or (module == sources[-1].__name__ and each not in vars(real))
        }
        special = {*paths, *keys, "__reduce_ex__"}
        calls: dict[str, tuple[Any, Any]] = {}
        names = vars(real)

        def find(attribute: str, is_old: bool) -> Any:
            path = paths.get(attribute)
            if path in shims.changed:
                # A library that is handed the view, as Numba is, finds the real function.
                if is_old:
                    return load(shims.changed[path])
            elif path in shims.removed:
                if attribute not in names:
                    return load(shims.removed[path])
            elif path:
                return get(path)
            return _first(sources, attribute)

        def old_value(attribute: str, is_old: bool) -> Any:
            # The usual case, such as `np.zeros` in a loop: the module has not been given another value.
            if is_old and attribute in calls and calls[attribute][0] is names.get(attribute):
                return calls[attribute][1]
            if attribute == "__reduce_ex__":
                return lambda protocol: _pickled(name)
            value = find(attribute, is_old)
            if is_old and attribute in keys:
                value = self._adapt(keys[attribute], value)
                calls[attribute] = names.get(attribute), value
            return value

        class View(ModuleType):
            def __getattribute__(self, attribute: str) -> Any:
                try:
                    if attribute in special:
                        return old_value(attribute, is_old_code(sys._getframe(1).f_globals))
                    return getattr(real, attribute) if len(sources) == 1 else _first(sources, attribute)
                except AttributeError as error:
                    if not attribute.startswith("_"):
                        load(".removals:explain")(error, f"{name}.{attribute}")
                    raise

            def __setattr__(self, attribute: str, value: Any) -> None:
                special.discard(attribute)
                setattr(real, attribute, value)

            def __delattr__(self, attribute: str) -> None:
                delattr(real, attribute)

        return View(name)
