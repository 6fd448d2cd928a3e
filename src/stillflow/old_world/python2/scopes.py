"""Rewrites a function's tree where Python 2 bound names that Python 3 does not."""

import ast
from collections.abc import Iterator
from keyword import iskeyword
from typing import Any

from stillflow.old_world.python2.flow import bound_name

_MADE = "__made_names__"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def _inside(scope: ast.AST, closed: tuple[type, ...] = _SCOPES) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, closed):
            yield from _inside(child, closed)


def _statements(text: str, place: ast.AST) -> list[Any]:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        ast.copy_location(node, place)
    return tree.body


def hoist_globals(tree: ast.Module) -> None:
    """Until Python 3.6, `global` could follow a use of its name."""
    for scope in (node for node in ast.walk(tree) if isinstance(node, (ast.Module, ast.FunctionDef))):
        declarations = [node for node in _inside(scope) if isinstance(node, ast.Global)]
        if declarations and scope is not tree:
            hoisted = ast.Global([name for node in declarations for name in node.names])
            scope.body.insert(ast.get_docstring(scope) is not None, ast.copy_location(hoisted, scope))
        for node in declarations:
            node.__class__ = ast.Pass  # type: ignore[assignment]


def leak_loop_variables(scope: ast.Module | ast.FunctionDef) -> None:
    """A list comprehension assigned to its scope's own variables. Only those that are read again need to."""
    outside = list(_inside(scope, (*_SCOPES, *_COMPREHENSIONS)))
    read = {node.id for node in outside if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    for node in outside:
        for loop in node.generators if isinstance(node, ast.ListComp) else []:
            for target in ast.walk(loop.target):
                if isinstance(target, ast.Name) and (name := target.id) in read and not iskeyword(name):
                    target.id = f"__next_{name}__"
                    loop.ifs.insert(0, _statements(f"[({name} := {target.id})]", target)[0].value)


def _making_names(node: ast.AST) -> ast.expr | None:
    """The source text that a bare `exec` or an `import *` runs."""
    match node:
        case ast.Expr(ast.Call(ast.Name("exec"), [code], [])):
            return code
        case ast.ImportFrom(names=[ast.alias("*")]):
            return ast.copy_location(ast.Constant(ast.unparse(node)), node)
    return None


class _Exposer(ast.NodeTransformer):
    def __init__(self, function: ast.FunctionDef) -> None:
        bound = map(bound_name, _inside(function, (*_SCOPES, *_COMPREHENSIONS)))
        self._names = sorted({name for name in bound if name and name.isidentifier() and not iskeyword(name)})

    def visit(self, node: ast.AST) -> Any:
        if not (code := _making_names(node)):
            return node if isinstance(node, _SCOPES) else self.generic_visit(node)
        copies = [f"if {name!r} in {_MADE}: {name} = {_MADE}[{name!r}]" for name in self._names]
        steps = _statements(
            "\n".join([f"{_MADE}.update(locals())", f"exec(0, globals(), {_MADE})", *copies]), node
        )
        steps[1].value.args[0] = code
        return steps


def expose_locals(function: ast.FunctionDef) -> bool:
    """Lets a bare `exec` or an `import *` change the function's variables, and says whether it has one."""
    if not any(map(_making_names, _inside(function))):
        return False
    _Exposer(function).generic_visit(function)
    start = ast.get_docstring(function) is not None
    function.body[start:start] = _statements(f"{_MADE} = {{}}", function)
    return True


def look_up_made_names(function: ast.FunctionDef) -> None:
    """They could make new variables too, which hid the global ones."""
    bound = set(map(bound_name, ast.walk(function)))

    class Lookup(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            if node.id in bound or node.id.startswith("__") or not isinstance(node.ctx, ast.Load):
                return node
            lookup = _statements(f"{_MADE}[{node.id!r}] if {node.id!r} in {_MADE} else 0", node)[0].value
            lookup.orelse = node
            return lookup

    function.body = list(map(Lookup().visit, function.body))
