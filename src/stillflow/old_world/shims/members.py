"""Puts removed methods back on their classes, visible to old code alone."""

import sys
from typing import Any

from stillflow.old_world.ownership import is_old_code
from stillflow.old_world.shims.table import MEMBERS, ON_IMPORT
from stillflow.old_world.shims.views import load

_waiting, _not_yet_imported = dict(MEMBERS), dict(ON_IMPORT)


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
    load(".slots:set_member")(owner, name, _ForOldCode(name, target, present))


def restore_members() -> None:
    """Covers the classes that have been loaded since the last call."""
    for row in list(_waiting):
        module, _, path = row.partition(":")
        class_name, name = path.split(".")
        owner = getattr(sys.modules.get(module), class_name, None)
        if isinstance(owner, type) and (target := _waiting.pop(row, None)):
            _add(owner, name, target)
    for row in list(_not_yet_imported):
        module, _, name = row.partition(":")
        if hasattr(sys.modules.get(module), name):
            for target in _not_yet_imported.pop(row, "").split():
                load(target)()
