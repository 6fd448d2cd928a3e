"""The built-in names that Python 3 removed."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

from stillflow.old_world.python2 import library

StandardError, basestring, long, unichr, xrange = Exception, (str, bytes), int, chr, range
file, intern, reduce = library.open, sys.intern, functools.reduce


def raw_input(prompt: Any = "") -> str:
    return input(prompt)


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


def __getattr__(name: str) -> Any:
    """`execfile` needs the translator, which needs this module."""
    if name != "execfile":
        raise AttributeError(name)
    return importlib.import_module(f"{__package__}.execution").execfile
