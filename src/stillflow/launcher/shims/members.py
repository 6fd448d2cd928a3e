"""Puts removed methods back on their classes, visible to old code alone."""

import gc
import sys
from typing import Any

from stillflow.launcher.ownership import is_old_code
from stillflow.launcher.shims.table import MEMBERS
from stillflow.launcher.shims.views import load

_waiting = dict(MEMBERS)


class _ForOldCode:
    def __init__(self, name: str, target: str, present: Any) -> None:
        self._name, self._target, self._present = name, target, present

    def __get__(self, instance: Any, owner: type) -> Any:
        if is_old_code(sys._getframe(1).f_globals):
            member = load(self._target)
            return member.__get__(instance, owner)
        if self._present is not None:
            return self._present.__get__(instance, owner)
        raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")


def _add(owner: type, name: str, target: str) -> None:
    present = next((vars(base)[name] for base in owner.__mro__ if name in vars(base)), None)
    member = _ForOldCode(name, target, present)
    try:
        setattr(owner, name, member)
    except TypeError:
        # A class written in C, such as ndarray, takes a new member only through its dictionary.
        import ctypes

        from stillflow.launcher.shims import slots

        gc.get_referents(vars(owner))[0][name] = member
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
        if name in slots.SLOTS:
            slots.look_up_by_name(owner, name)


def restore_members() -> None:
    """Covers the classes that have been loaded since the last call."""
    for row in list(_waiting):
        module, _, path = row.partition(":")
        class_name, name = path.split(".")
        owner = getattr(sys.modules.get(module), class_name, None)
        if isinstance(owner, type) and (target := _waiting.pop(row, None)):
            _add(owner, name, target)
