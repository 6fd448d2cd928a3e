"""Puts removed and changed methods back on their classes, visible to old code alone."""

import sys
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from stillflow.old_world.ownership import is_old_code
from stillflow.old_world.shims.table import MEMBERS, ON_IMPORT
from stillflow.old_world.shims.views import load

_waiting: dict[str, set[str]] = {}
_adapted: set[str] = set()
_not_yet_imported = dict(ON_IMPORT)


def _library(module: Any) -> str:
    return str(module).partition(".")[0]


class _ForOldCode:
    def __init__(self, key: str, name: str, present: Any) -> None:
        self._key, self._name, self._present = key, name, present
        self._member: Any = None

    def _old_member(self, owner: type) -> Any:
        target = MEMBERS.get(self._key)
        member = load(target) if target else self._present.__get__(None, owner)
        return load(".arguments:OldCall")(self._key, member, True) if self._key in _adapted else member

    def __get__(self, instance: Any, owner: type) -> Any:
        caller = sys._getframe(1).f_globals
        if not is_old_code(caller):
            if self._present is not None:
                return self._present.__get__(instance, owner)
            # A library that walks the `dir` of its own class, as Matplotlib does, must find each name.
            if instance is not None or _library(caller.get("__name__")) != _library(self._key.split(":")[0]):
                raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
        return self.bound(instance, owner)

    def bound(self, instance: Any, owner: type) -> Any:
        if self._member is None:
            self._member = self._old_member(owner)
        return self._member.__get__(instance, owner)


class _SettableForOldCode(_ForOldCode):
    """In place of a property."""

    def __set__(self, instance: Any, value: Any) -> None:
        self._present.__set__(instance, value)


def old_attribute(instance: Any, name: str) -> Any:
    """`getattr` on behalf of old code."""
    member = next((vars(base)[name] for base in type(instance).__mro__ if name in vars(base)), None)
    return (
        member.bound(instance, type(instance)) if isinstance(member, _ForOldCode) else getattr(instance, name)
    )


def _add(owner: type, key: str, name: str) -> None:
    present = next((vars(base)[name] for base in owner.__mro__ if name in vars(base)), None)
    if isinstance(vars(owner).get(name), _ForOldCode):
        vars(owner)[name]._member = None
    elif key in MEMBERS or isinstance(present, (FunctionType, _ForOldCode)):
        kind = _SettableForOldCode if hasattr(present, "__set__") else _ForOldCode
        load(".slots:set_member")(owner, name, kind(key, name, present))


def adapt(key: str, value: Any) -> Any:
    """What takes the old arguments. A class stays itself, to be subclassed, tested for and pickled."""
    if not isinstance(value, type):
        return load(".arguments:OldCall")(key, value) if callable(value) else value
    _adapted.add(key)
    _add(value, key, "__init__")
    return value


def expect_members(keys: Iterable[str], are_adapted: bool = False) -> None:
    """Each "module:Class.method" is to be changed once its module has been loaded."""
    for key in keys:
        _waiting.setdefault(key.partition(":")[0], set()).add(key)
        if are_adapted:
            _adapted.add(key)


def restore_members() -> None:
    """Covers the classes that have been loaded since the last call."""
    for module in [name for name in list(_waiting) if name in sys.modules]:
        for key in _waiting.pop(module, ()):
            class_name, name = key.partition(":")[2].split(".")
            owner = getattr(sys.modules[module], class_name, None)
            if isinstance(owner, type):
                _add(owner, key, name)
            elif getattr(getattr(sys.modules[module], "__spec__", None), "_initializing", False):
                expect_members([key])
    for row in list(_not_yet_imported):
        module, _, name = row.partition(":")
        if hasattr(sys.modules.get(module), name):
            for target in _not_yet_imported.pop(row, "").split():
                load(target)()
