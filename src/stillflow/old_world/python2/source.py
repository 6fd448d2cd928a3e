"""A file of source, read by whichever Python accepts it."""

import ast
import functools
import io
import os
import tokenize
from collections.abc import Iterable

from stillflow.old_world.notebook_files import as_python, code_cells
from stillflow.old_world.python2.syntax import (
    compiles_today,
    parse_early_python3,
    parse_python2,
    parse_python3,
)

_NEW_NODES = (
    *(ast.AnnAssign, ast.AsyncFunctionDef, ast.JoinedStr, ast.MatMult),
    *(ast.Match, ast.NamedExpr, ast.Nonlocal, ast.YieldFrom),
)


def decoded(source: bytes) -> str:
    """A comment could hold bytes that are not UTF-8, and so could Python 2's strings. They become escapes."""
    lines = (line.decode(errors="replace").encode() for line in io.BytesIO(source))
    encoding, _ = tokenize.detect_encoding(lambda: next(lines, b""))
    errors = "backslashreplace" if encoding.startswith("utf-8") else "strict"
    return io.TextIOWrapper(io.BytesIO(source), encoding, errors).read()


def _is_new_syntax(node: ast.AST, has_print_statement: bool) -> bool:
    match node:
        case ast.arg(annotation=ast.AST()) | ast.FunctionDef(returns=ast.AST()) | ast.Raise(cause=ast.AST()):
            return True
        case ast.arguments(kwonlyargs=[_, *_]) | ast.ClassDef(keywords=[_, *_]):
            return True
        case ast.Call(func=ast.Name(id="super"), args=[]):
            return True
        case ast.Call(func=ast.Name(id="print"), args=items) if has_print_statement:
            return bool(node.keywords) or any(isinstance(item, ast.Starred) for item in items)
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Call(args=[*items, _]):
            return any(isinstance(item, ast.Starred) for item in items)
        case ast.Dict(keys=keys):
            return None in keys
    return isinstance(node, _NEW_NODES)


def _starts_with_print(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(first) | ast.Attribute(first) | ast.Subscript(first) | ast.Call(first):
            return _starts_with_print(first)
        case ast.Tuple([first, *_]) | ast.Compare(first):
            return _starts_with_print(first)
    return isinstance(node, ast.Name) and node.id == "print"


def _is_print_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name)


class SourceFile:
    """If neither Python accepts the file, this raises the SyntaxError of the one that got further."""

    def __init__(self, path: str, text: str | None = None, futures: Iterable[str] = ()) -> None:
        """`futures` are those that hold already, as they do from one cell of a notebook to the next."""
        if text is None:
            with open(path, "rb") as file:
                text = decoded(file.read())
        self.path, self.text, self._given_futures = path, text, frozenset(futures)
        self.old_syntax_line = 0
        try:
            self.tree = parse_python3(self.text, path)
            self.is_accepted_today = compiles_today(self.text, path)
        except SyntaxError as error:
            self.is_accepted_today = False
            try:
                self.tree = parse_early_python3(self.text, path) or self._old_tree(error)
            except SyntaxError as other:
                raise (other if (other.lineno or 0) > (error.lineno or 0) else error) from None
        if not self.is_accepted_today and not self.old_syntax_line:
            self.old_syntax_line = self._inner_star_line()

    def _old_tree(self, error: SyntaxError) -> ast.Module:
        self.old_syntax_line = error.lineno or 1
        return parse_python2(self.text, self.path, self._given_futures)

    def _inner_star_line(self) -> int:
        functions = (node for node in ast.walk(self.tree) if isinstance(node, ast.FunctionDef))
        inner = (node for function in functions for node in ast.walk(function))
        return next((node.lineno for node in inner if isinstance(node, ast.alias) and node.name == "*"), 0)

    @functools.cached_property
    def futures(self) -> set[str]:
        imports = (node for node in self.tree.body if isinstance(node, ast.ImportFrom))
        own = (alias.name for node in imports if node.module == "__future__" for alias in node.names)
        return {*own, *self._given_futures}

    @functools.cached_property
    def has_new_syntax(self) -> bool:
        has_print_statement = "print_function" not in self.futures
        return not self.old_syntax_line and any(
            _is_new_syntax(node, has_print_statement) for node in ast.walk(self.tree)
        )

    def print_statements(self) -> dict[ast.Expr, bool]:
        """Those that Python 3 misreads, such as `print ("%d") % n`, and whether it then fails."""
        if "print_function" in self.futures or "print" not in self.text or self.has_new_syntax:
            return {}
        found = {}
        for node in ast.walk(self.tree):
            if (
                isinstance(node, ast.Expr)
                and _starts_with_print(node.value)
                and not _is_print_call(node.value)
            ):
                first = node.value.elts[0] if isinstance(node.value, ast.Tuple) else node.value
                found[node] = not (isinstance(first, ast.Name) or _is_print_call(first))
        return found

    def read_as_python2(self) -> None:
        self.tree = parse_python2(self.text, self.path, self._given_futures)

    def place(self, line: int) -> str:
        return f"{self.path}:{line}" if os.path.isfile(self.path) else self.path


class Notebook(SourceFile):
    """All its cells as one file. A cell that neither Python accepts is left out, and is among `broken`."""

    def __init__(self, path: str) -> None:
        super().__init__(path, "")
        self.broken: dict[int, str] = {}
        self._starts: dict[int, int] = {}
        futures: set[str] = set()
        has_new_syntax = False
        for number, text in code_cells(path).items():
            self._starts[offset := self.text.count("\n")] = number
            try:
                cell = SourceFile(path, as_python(text), futures)
            except (SyntaxError, ValueError) as error:
                self.broken[offset + (getattr(error, "lineno", None) or 1)] = str(
                    getattr(error, "msg", error)
                )
                self.text += "\n" * (text.count("\n") + 1)
                continue
            futures, has_new_syntax = cell.futures, has_new_syntax or cell.has_new_syntax
            self.tree.body += ast.increment_lineno(cell.tree, offset).body
            self.text += cell.text + "\n"
            self.is_accepted_today &= cell.is_accepted_today
            self.old_syntax_line = self.old_syntax_line or (
                cell.old_syntax_line and cell.old_syntax_line + offset
            )
        self.has_new_syntax = has_new_syntax

    def place(self, line: int) -> str:
        start = max((offset for offset in self._starts if offset < line), default=0)
        return f"{self.path}:cell {self._starts.get(start, 1)}:{line - start}"


def read_source(path: str) -> SourceFile:
    return Notebook(path) if path.endswith(".ipynb") else SourceFile(path)
