"""Answers the import statements of old code with views. Everyone else's go straight through."""

import builtins
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from stillflow.old_world.ownership import is_old_code
from stillflow.old_world.shims.members import restore_members
from stillflow.old_world.shims.schemas import OldSchemaFinder
from stillflow.old_world.shims.table import OLD_LIBRARIES
from stillflow.old_world.shims.views import Views


def restore_old_libraries() -> None:
    views, plain_import = Views(OLD_LIBRARIES), builtins.__import__

    def __import__(
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        # Python's C code passes a list, and then looks in sys.modules.
        if not isinstance(globals, dict) or isinstance(fromlist, list) or not is_old_code(globals):
            return plain_import(name, globals, locals, fromlist, level)
        if not level and views.concerns(name, fromlist):
            module = views.answer(name, fromlist)
        else:
            module = plain_import(name, globals, locals, fromlist, level)
        restore_members()
        return module

    builtins.__import__ = __import__
    sys.meta_path.insert(0, OldSchemaFinder)
