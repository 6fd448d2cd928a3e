"""Reads the user's program, for mistakes that leave no trace in the graph."""

import ast
import linecache
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from stillflow.graph.origin import is_users

_PLAIN = (ast.Constant, ast.Name, ast.Attribute, ast.BinOp, ast.JoinedStr, ast.FormattedValue, ast.Tuple)
_TEXT_FUNCTIONS = ("join", "format", "expanduser", "str")
_MOST_FRAMES = 4


def user_frames() -> Iterator[tuple[FrameType, ast.Module]]:
    """The innermost calls in the user's code, each with its parsed file."""
    frame: FrameType | None = sys._getframe(1)
    left = _MOST_FRAMES
    while frame is not None and left:
        if is_users(frame.f_code):
            left -= 1
            try:
                yield frame, ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
            except SyntaxError:
                return  # a Python 2 file
        frame = frame.f_back


def called_name(node: ast.AST) -> str:
    """The last part of the name that `node` calls, if it is a call."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


def plain_value(expression: ast.expr, frame: FrameType) -> Any:
    """The value of an expression that only puts text together. None for any other."""
    for node in ast.walk(expression):
        if (
            isinstance(node, ast.expr)
            and not isinstance(node, _PLAIN)
            and called_name(node) not in _TEXT_FUNCTIONS
        ):
            return None
    try:
        code = compile(ast.Expression(expression), "<diagnostics>", "eval")
        return eval(code, frame.f_globals, dict(frame.f_locals))
    except (NameError, AttributeError, TypeError):
        return None  # it belongs to another function
