"""The lines of a file opened with "rb", as many programs did for text: on Unix the mode changed nothing."""

import ast
import gzip
import io
import sys
from typing import Any

from stillflow.old_world.python2.encoded import encoded
from stillflow.old_world.python2.library import as_text


class _Lines:
    """`read` is left alone, and so is a library that was handed the file."""

    gives_text = False

    def readline(self, size: int | None = -1, /) -> Any:
        return encoded(super().readline(size))  # type: ignore[misc]

    def __next__(self) -> Any:
        if not (line := super().readline()):  # type: ignore[misc]
            raise StopIteration
        if "__python2__" not in sys._getframe(1).f_globals:
            return line
        return as_text(line) if self.gives_text else encoded(line)


class _File(_Lines, io.BufferedReader):
    pass


class _GzipFile(_Lines, gzip.GzipFile):
    pass


def with_old_lines(file: Any, gives_text: bool) -> Any:
    if type(file) is io.BufferedReader:
        file = _File(file.detach())
    elif type(file) is gzip.GzipFile:
        file.__class__ = _GzipFile
    if isinstance(file, _Lines):
        file.gives_text = gives_text
    return file


def opens_file(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("open" | "file") | ast.Attribute(ast.Name("gzip"), "open" | "GzipFile")):
            return True
    return False


def speaks_of_bytes(tree: ast.AST) -> bool:
    """Such a module gets bytes that mix with text, since it may count or decode them."""
    for node in ast.walk(tree):
        match node:
            case (
                ast.Constant(bytes())
                | ast.Attribute(attr="decode")
                | ast.Name("unicode" | "bytes" | "bytearray" | "struct" | "hashlib")
            ):
                return True
    return False
