"""Parses source that only Python 2 accepts, into Python 3's tree with the source's own line numbers."""

import ast
import functools
import io
import re
import symtable
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

plain_compile: Any = compile
"""The built-in one, which the loader replaces."""
_FIXERS = ["except", "exec", "ne", "numliterals", "print", "raise", "repr", "tuple_params"]
_STRING_PREFIX = re.compile("[a-zA-Z]*")
_UNICODE_ESCAPE = re.compile(r"(?<!\\)((?:\\\\)*\\)(?=[uUN])")
_CHECKED_LATE = re.compile(r"^[ \t]*global\b|^[ \t]+from\b.*\*", re.MULTILINE)
_NOW_RESERVED = re.compile(r"\b(async|await|nonlocal)\b")
_DISGUISE = "__as_a_name"
# Old code defined these for still older Pythons. The values go to names that nothing reads.
_SETS_TRUTH = re.compile(r"^([ \t]*)((?:True|False)(?:, *(?:True|False))?)(?= *=[^=])", re.MULTILINE)
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)


def parse_python3(source: str, path: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return plain_compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)  # type: ignore[no-any-return]


def compiles_today(source: str, path: str) -> bool:
    """For source that parses. Only `global` after a use and `import *` in a function are found later."""
    try:
        if _CHECKED_LATE.search(source):
            with warnings.catch_warnings(action="ignore"):
                symtable.symtable(source, path, "exec")
    except SyntaxError:
        return False
    return True


def _with_reserved_words(tree: ast.Module) -> ast.Module:
    """Takes the disguise off again. Only the parser objects to such names."""

    def plain(value: Any) -> Any:
        if isinstance(value, bytes):
            return value.replace(_DISGUISE.encode(), b"")
        if isinstance(value, list):
            return list(map(plain, value))
        return value.replace(_DISGUISE, "") if isinstance(value, str) else value

    for node in ast.walk(tree):
        vars(node).update({field: plain(value) for field, value in ast.iter_fields(node)})
    return tree


def parse_early_python3(source: str, path: str) -> ast.Module | None:
    """Until Python 3.7, `async` and `await` were names."""
    try:
        return _with_reserved_words(
            parse_python3(re.sub(r"\b(async|await)\b", rf"\1{_DISGUISE}", source), path)
        )
    except SyntaxError:
        return None


@functools.cache
def _refactoring_tool() -> Any:
    from fissix.pgen2 import driver, pgen

    # Its own loader caches the grammar in the home folder, and fails where that cannot be written.
    driver.load_grammar = pgen.generate_grammar
    from fissix.refactor import RefactoringTool

    return RefactoringTool([f"fissix.fixes.fix_{name}" for name in _FIXERS])


def _modern_literal(literal: str, unicode_literals: bool) -> str:
    """A plain string had no Unicode escapes, so a Windows path could hold `\\Users`."""
    prefix = _STRING_PREFIX.findall(literal)[0].lower()
    if prefix == "ur":
        return literal[1:]
    return literal if prefix or unicode_literals else _UNICODE_ESCAPE.sub(r"\1\\", literal)


def _fill_gaps(tree: Any) -> None:
    """What the fixers miss: `0777L`, `[x for x in 1, 2]`, and text beside bytes."""
    from fissix.pgen2 import token
    from fissix.pygram import python_symbols

    for leaf in tree.leaves():
        if leaf.type == token.NUMBER:
            leaf.value = leaf.value.rstrip("lL")
        elif leaf.type == token.STRING and leaf.value[0] in "bB":
            others = [part.value for part in leaf.parent.children if part.type == token.STRING]
            if leaf.parent.type == python_symbols.atom and any(value[0] not in "bB" for value in others):
                leaf.value = leaf.value[1:]
            elif leaf.value[1] not in "rR":
                leaf.value = leaf.value.encode().decode("ascii", "backslashreplace")
    for node in tree.pre_order():
        if node.type == python_symbols.testlist_safe:
            first, *_, last = node.leaves()
            first.prefix, last.value = first.prefix + "(", last.value + ")"


def _original_lines(tree: Any) -> Iterator[int]:
    """For each line of the rewritten tree, the line that it came from. A new leaf has none of its own."""
    line, at_start = 1, True
    for leaf in tree.leaves():
        for _ in range(leaf.prefix.count("\n")):
            yield line
            line, at_start = line + 1, True
        if at_start and leaf.lineno and leaf.value.strip():
            line, at_start = leaf.lineno, False
        for _ in range(leaf.value.count("\n")):
            yield line
            line, at_start = line + 1, True
    yield line


@functools.lru_cache(maxsize=256)
def _rewrite(source: str, path: str, given_futures: frozenset[str]) -> tuple[str, list[int]]:
    from fissix.pgen2 import parse, token, tokenize

    tool = _refactoring_tool()
    futures = " ".join(
        re.findall(r"^from\s+__future__\s+import\s+(\([^)]*|.*(?:\\\n.*)*)", source, re.MULTILINE)
    )
    futures = " ".join([futures, *given_futures])
    tool.driver.grammar = _grammar(print_function="print_function" in futures)
    try:
        tree = tool.driver.parse_string(source + "\n")
    except parse.ParseError as error:
        line = error.context[1][0]
        raise SyntaxError("invalid syntax", (path, line, None, None)) from None
    except tokenize.TokenError as error:
        raise SyntaxError(error.args[0], (path, error.args[1][0], None, None)) from None
    for leaf in tree.leaves():
        if leaf.type == token.STRING:
            leaf.value = _modern_literal(leaf.value, "unicode_literals" in futures)
    _fill_gaps(tree)
    tree.future_features = frozenset(re.findall(r"\w+", futures))
    tool.refactor_tree(tree, path)
    return str(tree), list(_original_lines(tree))


def _grammar(print_function: bool) -> Any:
    from fissix import pygram

    return pygram.python_grammar_no_print_statement if print_function else pygram.python_grammar


def _untabbed(source: str) -> str:
    """Python 2 let a tab stand for up to eight spaces. Lines inside strings keep theirs."""
    from fissix.pgen2 import token, tokenize

    lines = io.StringIO(source).readlines()
    tokens = tokenize.generate_tokens(functools.partial(next, iter(lines)))
    quoted = {
        row for kind, _, start, end, _ in tokens if kind == token.STRING for row in range(start[0], end[0])
    }
    return "".join(
        line if row in quoted else _INDENT.sub(lambda indent: indent[0].expandtabs(8), line)
        for row, line in enumerate(lines)
    )


def parse_python2(source: str, path: str, futures: Iterable[str] = ()) -> ast.Module:
    source = _SETS_TRUTH.sub(r"\1_unused_truth", source)
    modern, lines = _rewrite(_NOW_RESERVED.sub(rf"\g<0>{_DISGUISE}", source), path, frozenset(futures))
    try:
        tree = _with_reserved_words(parse_python3(_untabbed(modern), path))
    except SyntaxError as error:
        raise SyntaxError(error.msg, (path, lines[(error.lineno or 1) - 1], None, None)) from None
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):
            first, last = sorted(lines[line - 1] for line in (node.lineno, node.end_lineno))  # type: ignore[attr-defined]
            # Columns have moved, so a traceback had better point at none.
            vars(node).update(lineno=first, end_lineno=last, col_offset=-1, end_col_offset=-1)
    return tree
