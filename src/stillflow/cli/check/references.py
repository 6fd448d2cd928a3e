"""The modules that a file imports, and the names below them that it uses."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from stillflow.old_world.python2.flow import bound_name, has_fallback


class Reference(NamedTuple):
    line: int
    module: str
    """What is imported to reach the name."""
    attributes: tuple[str, ...]
    optional: bool
    """The code has another way to go if this is missing."""
    is_import: bool = True

    @property
    def path(self) -> str:
        return ".".join([self.module, *self.attributes])


class _Collector:
    def __init__(self) -> None:
        self.found: list[Reference] = []

    def _resolve(self, node: ast.AST, names: dict[str, Reference], optional: bool) -> Reference | None:
        if isinstance(node, ast.Name) and node.id in names:
            return names[node.id]._replace(
                line=node.lineno, optional=optional or names[node.id].optional, is_import=False
            )
        if isinstance(node, ast.Attribute) and (owner := self._resolve(node.value, names, optional)):
            return owner._replace(attributes=(*owner.attributes, node.attr))
        return None

    def _imports(self, node: ast.Import | ast.ImportFrom, optional: bool) -> Iterator[tuple[str, Reference]]:
        for alias in node.names:
            if isinstance(node, ast.Import):
                self.found.append(whole := Reference(node.lineno, alias.name, (), optional))
                top = alias.name.partition(".")[0]
                yield (alias.asname, whole) if alias.asname else (top, whole._replace(module=top))
            elif node.module and not node.level:
                item = Reference(
                    node.lineno, node.module, () if alias.name == "*" else (alias.name,), optional
                )
                self.found.append(item)
                yield alias.asname or alias.name, item

    def visit(self, node: ast.AST, names: dict[str, Reference], optional: bool) -> None:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            # A module that may be missing altogether is reported once. Its names must be there if it is.
            names.update(
                (name, found._replace(optional=optional and bool(found.attributes)))
                for name, found in self._imports(node, optional)
            )
        elif (
            isinstance(node, ast.Attribute)
            and isinstance(node.ctx, ast.Load)
            and (used := self._resolve(node, names, optional))
        ):
            self.found.append(used)
        elif isinstance(node, ast.Assign):
            self._assign(node, names, optional)
        else:
            if isinstance(node, (ast.FunctionDef, ast.Lambda, ast.ClassDef, ast.ListComp, ast.GeneratorExp)):
                local = {bound_name(inner) for inner in ast.walk(node) if not isinstance(inner, ast.alias)}
                names = (
                    dict(names)
                    if isinstance(node, ast.ClassDef)
                    else {name: names[name] for name in names.keys() - local}
                )
            for child in ast.iter_child_nodes(node):
                self.visit(child, names, optional or has_fallback(node))

    def _assign(self, node: ast.Assign, names: dict[str, Reference], optional: bool) -> None:
        """Follows second names, such as `slim = tf.contrib.slim`."""
        self.visit(node.value, names, optional)
        value = self._resolve(node.value, names, optional)
        for target in node.targets:
            if not isinstance(target, ast.Name):
                self.visit(target, names, optional)
            elif value:
                names[target.id] = value
            else:
                names.pop(target.id, None)


def references(tree: ast.Module) -> list[Reference]:
    collector = _Collector()
    collector.visit(tree, {}, optional=False)
    return collector.found
