"""Finds the calls that a program for TensorFlow 2 makes outside `compat.v1`, though both are one module."""

import ast
import functools
import inspect
import linecache
from types import FrameType

from stillflow.api import modes


@functools.cache
def _positional_counts(path: str) -> dict[tuple[int | None, int | None], int]:
    """By where it ends, each call in the file that starts from plain `tensorflow` and avoids `v1`."""
    try:
        nodes = list(ast.walk(ast.parse("".join(linecache.getlines(path)))))
    except SyntaxError:
        return {}
    roots = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            roots |= {x.asname or x.name for x in node.names if x.name == "tensorflow"}
        elif isinstance(node, ast.ImportFrom) and node.module in ("tensorflow", "tensorflow.nn"):
            roots |= {x.asname or x.name for x in node.names}
    calls = ((node, ast.unparse(node.func).split(".")) for node in nodes if isinstance(node, ast.Call))
    return {
        (call.end_lineno, call.end_col_offset): len(call.args)
        for call, parts in calls
        if parts[0] in roots and "v1" not in parts
    }


def positions_meant_for_version_2(caller: FrameType) -> int:
    """How many arguments the running call gives by position, or 0 if it may be meant for version 1."""
    if not modes.needs_version_2() or (place := inspect.getframeinfo(caller, 0).positions) is None:
        return 0
    return _positional_counts(caller.f_code.co_filename).get((place.end_lineno, place.end_col_offset), 0)
