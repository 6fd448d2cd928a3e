"""Calls today's function with the arguments that it took in 2019.

The census says which arguments moved or are gone, and `argument_table` what became of them.
"""

import functools
import inspect
import itertools
import numbers
import pkgutil
from collections.abc import Callable
from types import MethodType
from typing import Any

from stillflow.old_world.shims import census
from stillflow.old_world.shims.argument_table import DEFAULTS, RAGGED, REPLACED, WHOLE

_MOST_AXES = 32


def _library(key: str) -> str:
    return key.partition(":")[0].partition(".")[0]


def _whole(value: Any, is_strict: bool) -> Any:
    """Libraries cut a float's fraction off, and `subplot` read "211". Python took only a whole float."""
    if type(value) is int or value is None:
        return value
    if isinstance(value, (tuple, list)):
        return tuple([item if type(item) is int else _whole(item, is_strict) for item in value])
    if isinstance(value, str) and value.isdigit() and not is_strict:
        return int(value)
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        whole = int(value)  # type: ignore[call-overload]
        if is_strict and whole != value:
            raise ValueError(f"{value} is not a whole number")
        return whole
    if getattr(getattr(value, "dtype", None), "kind", None) == "f" and hasattr(value, "tolist"):
        return _whole(value.item() if value.size == 1 else value.tolist(), is_strict)
    return value


def _positional(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


class OldCall:
    """Passes for the function, whose attributes it has."""

    __name__: str

    def __init__(self, key: str, function: Callable[..., Any], is_method: bool = False) -> None:
        self._key, self._function, self._is_method, library = key, function, is_method, _library(key)
        functools.update_wrapper(self, function, updated=())
        found = census.read(library)
        self._order, self._lost = found.orders.get(key, []), found.lost.get(key, {})
        if self._order and is_method and "." not in key.partition(":")[2]:
            # The census lists a class as it is called, and this is its `__init__`.
            self._order = ["self", *self._order]
        self._takes_ragged = key in RAGGED
        self._defaults, self._whole = DEFAULTS.get(key, {}), WHOLE.get(key, "").split()
        places = self._whole + ["*"] * _MOST_AXES if "*" in self._whole else self._whole
        self._whole_places = [at for at, name in enumerate(places) if name != "_"]
        self._is_strict = library in ("math", "random")
        self._today = _positional(function) if self._order or self._defaults or key in REPLACED else []
        general = {
            name: rule
            for name, rule in (found.renamed.get(key, {}) | REPLACED.get(library, {})).items()
            if name in self._lost and name not in inspect.signature(function).parameters
        }
        self._replaced = general | REPLACED.get(key, {})
        self._unmoved = len(list(itertools.takewhile(self._is_unmoved, zip(self._order, self._today))))

    def _is_unmoved(self, names: tuple[str, str]) -> bool:
        """A required argument that was merely renamed is in its place too."""
        old, new = names
        parameters = inspect.signature(self._function).parameters
        is_required = parameters[new].default is inspect.Parameter.empty
        return old == new or (is_required and old not in parameters and new not in self._order)

    def _by_name(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, ...]:
        """Moves the arguments that are no longer in their place into `options`."""
        for name, value in zip(self._order[self._unmoved :], arguments[self._unmoved :]):
            if name in options:
                raise TypeError(f"{self.__name__}() got multiple values for argument {name!r}")
            options[name] = value
        return arguments[: self._unmoved]

    def _with_integers(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, ...]:
        for at in self._whole_places:
            if at >= len(arguments):
                break
            if type(arguments[at]) is not int:
                arguments = (*arguments[:at], _whole(arguments[at], self._is_strict), *arguments[at + 1 :])
        for name in options:
            if name in self._whole:
                options[name] = _whole(options[name], self._is_strict)
        return arguments

    def _with_replacements(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, ...]:
        def todays(name: str, value: Any) -> dict[str, Any]:
            rule = self._replaced.get(name, name)
            return {rule: value} if isinstance(rule, str) else rule(value, options)

        for name in options.keys() & self._replaced:
            options.update(todays(name, options.pop(name)))
        named = [todays(name, value).get(name, value) for name, value in zip(self._today, arguments)]
        return (*named, *arguments[len(named) :])

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        if self._unmoved < len(arguments) <= len(self._order):
            arguments = self._by_name(arguments, options)
        if self._whole:
            arguments = self._with_integers(arguments, options)
        if self._replaced and (options or self._today):
            arguments = self._with_replacements(arguments, options)
        for name, value in self._defaults.items():
            if name not in self._today[: len(arguments)]:
                options.setdefault(name, value)
        try:
            return self._function(*arguments, **options)
        except ValueError as error:
            if not self._takes_ragged or "inhomogeneous" not in str(error):
                raise
        except (TypeError, AttributeError) as error:
            for name in options.keys() & self._lost:
                if repr(name) in str(error):
                    last = f"{census.PACKAGES[_library(self._key)]} {self._lost[name]}"
                    error.args = (f"{error}. It was last in {last}, and Stillflow has no shim for it.",)
            raise
        from stillflow.old_world.shims.arrays import ragged_operands

        return self._function(*ragged_operands(arguments), **options)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return MethodType(self, instance) if self._is_method and instance is not None else self

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("_function"), name)

    @property
    def _numba_type_(self) -> Any:
        """After `from numpy import zeros`, Numba meets this object, and compiles the real function."""
        from stillflow.old_world.shims.arrays import numba_type

        return numba_type(pkgutil.resolve_name(self._key))

    def __reduce__(self) -> Any:
        return OldCall, (self._key, self._function)

    def __eq__(self, other: Any) -> bool:
        return self._function == getattr(other, "__wrapped__", None) or self._function == other

    def __hash__(self) -> int:
        return hash(self._function)

    def __repr__(self) -> str:
        return repr(self._function)
