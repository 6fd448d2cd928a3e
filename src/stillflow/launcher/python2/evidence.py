"""Which Python a file, and a program, was written for."""

import ast
import enum
import functools
import importlib.util
import re
from collections.abc import Iterable, Iterator

from stillflow.launcher.python2.syntax import parse_python2, parse_python3
from stillflow.launcher.python2.table import REMOVED_BUILTINS, STANDARD_LIBRARY

_OLD_NAMES = REMOVED_BUILTINS - {"file"}
_OLD_METHODS = {"has_key", "iteritems", "iterkeys", "itervalues"}
_OLD_MODULES = {
    name for name in STANDARD_LIBRARY.modules if not name.islower() or name in ("urllib2", "__builtin__")
}
_NEW_MODULES = {
    "concurrent",
    "configparser",
    "dataclasses",
    "http",
    "pathlib",
    "queue",
    "typing",
    "urllib.request",
}
_OLD_WORDS = re.compile(rf"\b({'|'.join(_OLD_NAMES | _OLD_METHODS | _OLD_MODULES)})\b")
_MISSING_NAME = re.compile("(Attribute|Import|ModuleNotFound|Name)Error")
_VERSION_TEST = re.compile(r"(?i)hasattr|version|py(thon)?_?[23]|TYPE_CHECKING|platform")
_NEW_NODES = (
    *(ast.AnnAssign, ast.AsyncFunctionDef, ast.JoinedStr, ast.MatMult),
    *(ast.Match, ast.NamedExpr, ast.Nonlocal, ast.YieldFrom),
)


class Translation(enum.StrEnum):
    NONE = "none"
    NAMES = "names"
    """Only removed names come back, for a program that is Python 3 with some Python 2 left in it."""
    SOME = "some"
    """The same, and files that use those names are Python 2. The program's first file is not one."""
    WHOLE = "whole"


def _is_new_syntax(node: ast.AST) -> bool:
    match node:
        case ast.arg(annotation=ast.AST()) | ast.FunctionDef(returns=ast.AST()) | ast.Raise(cause=ast.AST()):
            return True
        case ast.arguments(kwonlyargs=[_, *_]) | ast.ClassDef(keywords=[_, *_]):
            return True
        case ast.Call(func=ast.Name(id="super"), args=[]):
            return True
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return any(isinstance(item, ast.Starred) for item in items)
        case ast.Dict(keys=keys):
            return None in keys
    return isinstance(node, _NEW_NODES)


def has_fallback(node: ast.AST) -> bool:
    """Whether `node` tries out a name or tests a version, as code written for several versions does."""
    if isinstance(node, ast.Try):
        caught = " ".join(
            ast.unparse(handler.type) if handler.type else "Exception" for handler in node.handlers
        )
        # A catch-all around a loop is there for the loop's own failures.
        has_loop = any(isinstance(inner, (ast.For, ast.While)) for inner in ast.walk(node))
        return bool(_MISSING_NAME.search(caught)) or ("Exception" in caught and not has_loop)
    return isinstance(node, (ast.If, ast.IfExp)) and bool(_VERSION_TEST.search(ast.unparse(node.test)))


def _unguarded(tree: ast.AST) -> Iterator[ast.AST]:
    pending = [tree]
    while pending:
        yield (node := pending.pop())
        if not has_fallback(node):
            pending += ast.iter_child_nodes(node)


def _imported_modules(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return [] if node.level else [node.module or ""]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def bound_name(node: ast.AST) -> str | None:
    match node:
        case (
            ast.Name(id=name, ctx=ast.Store())
            | ast.arg(arg=name)
            | ast.FunctionDef(name=name)
            | ast.ClassDef(name=name)
        ):
            return name
        case ast.alias(name=name, asname=other):
            return other or name
    return None


class SourceFile:
    """If neither Python accepts the file, this raises the SyntaxError of the one that got further."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self.path, self.text = path, importlib.util.decode_source(file.read())
        self.old_syntax_line = 0
        try:
            self.tree = parse_python3(self.text, path)
        except SyntaxError as error:
            try:
                self.tree, self.old_syntax_line = parse_python2(self.text, path), error.lineno or 1
            except SyntaxError as other:
                raise (other if (other.lineno or 0) > (error.lineno or 0) else error) from None

    @functools.cached_property
    def has_new_syntax(self) -> bool:
        return not self.old_syntax_line and any(map(_is_new_syntax, ast.walk(self.tree)))

    def has_new_habits(self) -> bool:
        """Whether it imports Python 3's modules, or calls `print` as a function without asking for one."""
        for node in _unguarded(self.tree):
            match node:
                case ast.Call(func=ast.Name(id="print")) if len(node.args) > 1 or node.keywords:
                    if "print_function" not in self.text:
                        return True
            if _NEW_MODULES.intersection(_imported_modules(node)):
                return True
        return False

    def old_name_line(self) -> int:
        """The first line that needs a name which Python 3 removed, or 0."""
        return min(self._old_name_lines(), default=0) if _OLD_WORDS.search(self.text) else 0

    def is_python2(self, program: Translation) -> bool:
        if self.old_syntax_line or self.has_new_syntax:
            return not self.has_new_syntax
        return program is Translation.WHOLE or (program is Translation.SOME and self.old_name_line() > 0)

    def _old_name_lines(self) -> Iterator[int]:
        bound = set(map(bound_name, ast.walk(self.tree)))
        # Any name but this one may well come from `import *`.
        names = ({"xrange"} if "*" in bound else _OLD_NAMES) - bound
        methods = _OLD_METHODS - bound - ({"iteritems"} if "pandas" in self.text else set())
        for node in _unguarded(self.tree):
            match node:
                case ast.Name(id=name) if name in names:
                    yield node.lineno
                case ast.Attribute(value=owner, attr=name) if name in methods and ast.unparse(owner) != "six":
                    yield node.lineno
                case ast.Import() | ast.ImportFrom() if _OLD_MODULES.intersection(_imported_modules(node)):
                    yield node.lineno


def needed_translation(files: Iterable[SourceFile]) -> tuple[Translation, SourceFile | None]:
    """What a program of these files needs, and the file that shows it."""
    files = list(files)
    if witness := next((file for file in files if file.old_syntax_line), None):
        return Translation.WHOLE, witness
    if witness := next((file for file in files if file.old_name_line()), None):
        if any(file.has_new_syntax or file.has_new_habits() for file in files):
            return Translation.NAMES, witness
        return Translation.WHOLE if witness is files[0] else Translation.SOME, witness
    return Translation.NONE, None
