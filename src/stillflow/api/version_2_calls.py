"""Finds the calls that a program for TensorFlow 2 makes outside `compat.v1`, though both are one module."""

import ast
import functools
import inspect
import linecache

from stillflow.api import modes
from stillflow.graph.origin import users_frame


def _is_plain(path: str) -> bool:
    parts = path.split(".")
    return parts[0] == "tensorflow" and not {"compat", "python"}.intersection(parts)


@functools.cache
def _plain_calls(file: str) -> dict[tuple[int | None, int | None], tuple[str, int]]:
    """By where it ends, each call into plain `tensorflow`: its name and its positional arguments' count."""
    try:
        nodes = list(ast.walk(ast.parse("".join(linecache.getlines(file)))))
    except SyntaxError:
        return {}
    paths: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            paths |= {x.asname or x.name: x.name for x in node.names}
        elif isinstance(node, ast.ImportFrom):
            paths |= {x.asname or x.name: f"{node.module}.{x.name}" for x in node.names}
    calls = {}
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        root, *rest = ast.unparse(call.func).split(".")
        if _is_plain(path := ".".join([paths.get(root, ""), *rest])):
            calls[call.end_lineno, call.end_col_offset] = path.rpartition(".")[2], len(call.args)
    return calls


def refuse_if_meant_for_version_2(name: str, difference: str, positions: int = 0) -> None:
    """Raises if the program's running call is to version 2's `name`, with that many positional arguments."""
    if not modes.needs_version_2() or (caller := users_frame()) is None:
        return
    place = inspect.getframeinfo(caller, 0).positions
    found = place and _plain_calls(caller.f_code.co_filename).get((place.end_lineno, place.end_col_offset))
    if found and found[0] == name and found[1] >= positions:
        raise NotImplementedError(
            f"In a program for TensorFlow 2, this call of {name} is not supported by Stillflow: "
            f"{difference}. Take it from tf.compat.v2."
        )
