"""Gives the operators of NumPy's arrays and scalars NumPy 1's promotion, where old code applies them.

The classes are changed and not the program, so `sum`, `exec` and saved bytecode are covered, and plain
numbers cost nothing more. Everyone's NumPy operators pass through here, so the usual operands leave early.
"""

import functools
import operator
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.old_world.ownership import is_old_code
from stillflow.old_world.shims.promotion import narrow_values, promoted
from stillflow.old_world.shims.slots import set_member

_ARITHMETIC = "add sub mul truediv floordiv mod divmod pow lshift rshift and or xor"
_COMPARISONS = "lt le eq ne gt ge"
_SCALARS: list[type] = [np.dtype(code).type for code in "bBhHiIlLqQefdFD"]
_INT64 = 1 << 63
_MISFIT = re.compile("could not be broadcast|inhomogeneous")

Operator = Callable[[Any, Any], Any]


def _caller_is_old() -> bool:
    try:
        return is_old_code(sys._getframe(2).f_globals)
    except ValueError:
        return False


@functools.cache
def _whole_operator(name: str) -> Operator:
    """What Python does for the method of that name, which includes asking the other operand."""
    stem = name.strip("_")
    if stem.startswith("r") and stem != "rshift":
        forward = _whole_operator(stem[1:])
        return lambda self, other: forward(other, self)
    return divmod if stem == "divmod" else getattr(operator, f"__{stem}__")


def _apply(name: str, plain: Operator, self: Any, other: Any) -> Any:
    cast_self, cast_other = promoted(self, other)
    if cast_self is not self or cast_other is not other:
        try:
            return _whole_operator(name)(self if name.startswith("__i") else cast_self, cast_other)
        except TypeError:
            # What NumPy 1 refused, such as shifting a uint64 by an int, works as it does today.
            pass
    return plain(self, other)


def _of_array(name: str, plain: Operator) -> Operator:
    def method(self: Any, other: Any) -> Any:
        kind: Any = type(other)
        try:
            if kind is np.ndarray:
                if self.ndim and other.ndim:
                    return plain(self, other)
            elif (kind is float or kind is int) and self.ndim:
                least, greatest = narrow_values(self.dtype, kind)
                if least <= other <= greatest:
                    return plain(self, other)
            return _apply(name, plain, self, other) if _caller_is_old() else plain(self, other)
        except ValueError as error:
            # `array == []` was simply False where the shapes did not fit.
            if name in ("__eq__", "__ne__") and _MISFIT.search(str(error)) and _caller_is_old():
                return name == "__ne__"
            raise

    return method


def _of_scalar(owner: Any, name: str, plain: Operator) -> Operator:
    """Beside a Python number, a scalar takes the type that it shares with an int64 or a float64."""
    wider = {kind: np.promote_types(owner, kind).type for kind in (int, float, complex)}
    steps = {kind: (wide, _PLAIN[wide, name]) for kind, wide in wider.items() if wide is not owner}
    unchanged = frozenset([*_SCALARS, np.bool_, bool, *wider.keys() - steps.keys()])

    def method(self: Any, other: Any) -> Any:
        kind = type(other)
        if (kind in unchanged and (kind is not int or -_INT64 <= other < _INT64)) or not _caller_is_old():
            return plain(self, other)
        if kind in steps and owner is not np.uint64 and (kind is not int or -_INT64 <= other < _INT64):
            wide, of_wide = steps[kind]
            return of_wide(wide(self), other)
        return _apply(name, plain, self, other)

    return method


def _names(owner: type) -> list[str]:
    forms = ("", "r", "i") if owner is np.ndarray else ("", "r")
    names = [f"__{form}{name}__" for name in _ARITHMETIC.split() for form in forms]
    return [name for name in [*names, *map("__{}__".format, _COMPARISONS.split())] if hasattr(owner, name)]


_PLAIN = {(owner, name): getattr(owner, name) for owner in [np.ndarray, *_SCALARS] for name in _names(owner)}


def _blame_callers() -> None:
    """A warning names the innermost Python line. A division by zero must name the user's, and not ours."""
    show = warnings._showwarnmsg  # type: ignore[attr-defined]
    ours = (__file__, promoted.__code__.co_filename)

    def show_at_caller(warning: warnings.WarningMessage) -> None:
        if warning.filename not in ours:
            show(warning)
            return
        frame, level = sys._getframe(1), 2
        while frame.f_code.co_filename in ours and frame.f_back:
            frame.f_globals.get("__warningregistry__", {}).clear()
            frame, level = frame.f_back, level + 1
        if frame.f_code.co_filename not in ours:
            warnings.warn(warning.message, stacklevel=level)

    warnings._showwarnmsg = show_at_caller  # type: ignore[attr-defined]


def restore_promotion() -> None:
    _blame_callers()
    for (owner, name), plain in _PLAIN.items():
        method = _of_array(name, plain) if owner is np.ndarray else _of_scalar(owner, name, plain)
        method.__name__ = name
        set_member(owner, name, method)
