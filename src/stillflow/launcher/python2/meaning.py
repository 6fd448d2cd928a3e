"""Rewrites a module's tree so that what both Pythons accept means what it did in Python 2."""

import ast
from typing import Any

from stillflow.launcher.python2.behaviour import ATTRIBUTES
from stillflow.launcher.python2.table import REMOVED_BUILTINS

HELPERS = "__python2__"
_CHANGED_BUILTINS = {"filter", "map", "open", "ord", "range", "round", "sorted", "zip"}
_OLD_METHODS = {"next", "__nonzero__", "__cmp__", "__eq__"}


def _helper(name: str) -> ast.Attribute:
    return ast.Attribute(ast.Name(HELPERS, ast.Load()), name, ast.Load())


def _call(name: str, place: ast.AST, *arguments: Any) -> ast.Call:
    return ast.copy_location(ast.Call(_helper(name), list(arguments), []), place)


class _RemovedNames(ast.NodeTransformer):
    """Changes only what would fail on Python 3."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and (node.attr in ATTRIBUTES or node.attr == "sort"):
            return _call("attribute", node, node.value, ast.Constant(node.attr))
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        self.generic_visit(node)
        if any(isinstance(item, ast.FunctionDef) and item.name in _OLD_METHODS for item in node.body):
            node.decorator_list.append(ast.copy_location(_helper("old_class"), node))
        return node


class _OldMeaning(_RemovedNames):
    def __init__(self, imported: set[str]) -> None:
        self._true_division = "division" in imported
        # `from six.moves import range` asks for the lazy one.
        self._builtins = _CHANGED_BUILTINS - imported

    def _divides(self, node: ast.BinOp | ast.AugAssign) -> bool:
        return isinstance(node.op, ast.Div) and not self._true_division

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        return _call("divide", node, node.left, node.right) if self._divides(node) else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        target = node.target
        if not self._divides(node):
            return node
        if isinstance(target, ast.Subscript):
            return ast.copy_location(
                ast.Expr(_call("divide_item", node, target.value, target.slice, node.value)), node
            )
        current = type(target)(**{**vars(target), "ctx": ast.Load()})
        return ast.copy_location(
            ast.Assign([target], _call("divide", node, current, node.value, ast.Constant(True))), node
        )

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if all(isinstance(op, (ast.Lt, ast.LtE, ast.Gt, ast.GtE)) for op in node.ops):
            node.left = _call("orderable", node.left, node.left)
            node.comparators = [_call("orderable", side, side) for side in node.comparators]
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(func=ast.Name(id=name)) if name in self._builtins:
                node.func = _call("builtin", node.func, node.func)
            case ast.Call(func=ast.Attribute(attr="keys" | "values" | "items"), args=[], keywords=[]):
                return _call("listed", node, node)
            case ast.Call(func=ast.Attribute(attr="encode")):
                return _call("encoded", node, node)
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        for item in node.body:
            match item:
                case ast.Assign(targets=[ast.Name(id="__metaclass__")], value=ast.Name() | ast.Attribute()):
                    if not node.keywords:
                        node.keywords.append(ast.keyword("metaclass", item.value))
        return super().visit_ClassDef(node)


def _first_free_line(tree: ast.Module) -> int:
    """The docstring and the `__future__` imports must stay first."""
    futures = sum(isinstance(item, ast.ImportFrom) and item.module == "__future__" for item in tree.body)
    return futures + (ast.get_docstring(tree) is not None)


def translate(tree: ast.Module, wholly: bool) -> ast.Module:
    """Unless `wholly`, code that works on Python 3 keeps its meaning."""
    nodes = list(ast.walk(tree))
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    missed = sorted({node.id for node in nodes if isinstance(node, ast.Name)} & REMOVED_BUILTINS)
    tree = (_OldMeaning(imported) if wholly else _RemovedNames()).visit(tree)
    opening = f"import stillflow.launcher.python2.behaviour as {HELPERS}\n"
    if missed:
        opening += f"from stillflow.launcher.python2.removed import {', '.join(missed)}"
    position = _first_free_line(tree)
    tree.body[position:position] = ast.parse(opening).body
    return ast.fix_missing_locations(tree)
