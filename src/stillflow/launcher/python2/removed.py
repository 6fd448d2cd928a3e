"""The built-in names that Python 3 removed."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

from stillflow.launcher.python2 import library

StandardError, basestring, long, unichr, xrange = Exception, (str, bytes), int, chr, range
file, intern, raw_input, reduce = library.open, sys.intern, input, functools.reduce


class _IsText(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, str)


class unicode(str, metaclass=_IsText):
    def __new__(cls, value: Any = "", encoding: str = "utf-8", errors: str = "strict") -> Any:
        return value.decode(encoding, errors) if isinstance(value, bytes) else str(value)


def cmp(a: Any, b: Any) -> int:
    return int(a > b) - int(a < b)


def reload(module: ModuleType) -> ModuleType:
    """`reload(sys)` only served to uncover `setdefaultencoding`."""
    return module if module.__name__ == "sys" else importlib.reload(sys.modules[module.__name__])


def execfile(path: str, globals: Any = None, locals: Any = None) -> None:
    from stillflow.launcher.python2.loading import compile_file

    if globals is None:
        globals, locals = sys._getframe(1).f_globals, sys._getframe(1).f_locals
    exec(compile_file(path), globals, locals)
