"""Gives public names a docstring, as all of 1.15's had one: libraries extend, split and format them."""

from types import FunctionType, ModuleType
from typing import Any

_SEEN_CLASSES: set[type] = set()
_SEEN_SIZES: dict[str, int] = {}
"""How many names each module had when it was last looked at, which may have been during its import."""


def _describe(value: Any) -> None:
    if value.__doc__ is None:
        value.__doc__ = f"`{value.__qualname__}`, as TensorFlow 1.15 documents it."


def _is_ours(value: Any) -> bool:
    return str(value.__module__).startswith("stillflow.")


def _describe_class(cls: type) -> None:
    for base in cls.__mro__:
        if base not in _SEEN_CLASSES and _is_ours(base):
            _SEEN_CLASSES.add(base)
            _describe(base)
            for member in vars(base).values():
                if type(member) is FunctionType and _is_ours(member):
                    _describe(member)


def fill_in(module: ModuleType) -> None:
    names = vars(module)
    if _SEEN_SIZES.get(module.__name__) == len(names):
        return
    _SEEN_SIZES[module.__name__] = len(names)
    for value in list(names.values()):
        if type(value) is FunctionType and _is_ours(value):
            _describe(value)
        elif issubclass(type(value), type):
            _describe_class(value)
