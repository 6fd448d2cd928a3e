"""Follows a program's imports and calls, to tell what it is bound to run and what it never can."""

import ast
import collections
import functools
import os
import re
from collections.abc import Iterator, Sequence

from stillflow.old_world.python2.flow import bound_to_run, unguarded
from stillflow.old_world.python2.source import SourceFile

Definition = ast.FunctionDef | ast.ClassDef


def _module_path(file: SourceFile) -> str:
    return file.path.removesuffix(".py").removesuffix(f"{os.sep}__init__")


class Program:
    """The first `entries` of `files` run by themselves."""

    def __init__(self, files: Sequence[SourceFile], entries: int = 1) -> None:
        self.files, self._entries = files, files[:entries]
        self._modules = collections.defaultdict(list)
        for file in files:
            self._modules[os.path.basename(_module_path(file))].append(file)

    def imported(self, node: ast.AST, importer: SourceFile) -> Iterator[SourceFile]:
        """The program's files that a statement imports. Of namesakes, that is the nearest one."""
        match node:
            case ast.Import(names):
                words = [word for alias in names for word in alias.name.split(".")]
            case ast.ImportFrom(module, names, level):
                words = [*(module or "").split("."), *(alias.name for alias in names)]
                # A name that is taken from another package is no module of this program.
                words = words if level or any(word in self._modules for word in words[: -len(names)]) else []
            case _:
                return
        for word in filter(self._modules.__contains__, words):
            yield max(
                self._modules[word],
                key=lambda file: (
                    os.path.basename(os.path.dirname(_module_path(file))) in words,
                    len(os.path.commonpath([file.path, importer.path])) * (file is not importer),
                ),
            )

    @functools.cached_property
    def importable(self) -> list[SourceFile]:
        """Without the files that are imported only under a version test or its like."""
        found = list(self._entries)
        for file in found:
            imports = (other for node in unguarded(file.tree) for other in self.imported(node, file))
            found += [other for other in dict.fromkeys(imports) if other not in found]
        return found

    @functools.cached_property
    def _definitions(self) -> dict[str, list[tuple[Definition, ast.Module | ast.ClassDef, SourceFile]]]:
        found = collections.defaultdict(list)
        for file in self.files:
            classes: list[ast.Module | ast.ClassDef] = [
                x for x in file.tree.body if isinstance(x, ast.ClassDef)
            ]
            for owner in [file.tree, *classes]:
                for node in owner.body:
                    if isinstance(node, Definition):
                        found[node.name].append((node, owner, file))
        return found

    def _called(
        self, call: ast.Call, file: SourceFile, made: set[ast.AST]
    ) -> list[tuple[Definition, SourceFile]]:
        """What a call may run. Of methods, only those of the classes that were `made` are in question."""
        match call:
            case ast.Call(ast.Attribute(ast.Name("app") | ast.Attribute(attr="app"), "run"), arguments):
                name, home = ast.unparse(arguments[0]) if arguments else "main", [file]
            case ast.Call(ast.Name(name)):
                is_own = any(other is file for _, _, other in self._definitions.get(name, []))
                imports = (other for node in file.tree.body for other in self.imported(node, file))
                home = [file] if is_own else list(imports)
            case ast.Call(ast.Attribute(ast.Name(word) | ast.Attribute(attr=word), name)):
                home = self._modules.get(word, [])
                if word.startswith("sess"):
                    return []
            case _:
                return []
        owners = {other.tree for other in home} if home else made
        return [(node, other) for node, owner, other in self._definitions.get(name, []) if owner in owners]

    @functools.cached_property
    def bound_to_run(self) -> set[ast.AST]:
        found: set[ast.AST] = set()
        entered: set[ast.AST] = set()

        def enter(scope: ast.Module | Definition, file: SourceFile) -> None:
            if scope in entered:
                return
            entered.add(scope)
            if isinstance(scope, ast.ClassDef):
                for method in scope.body:
                    if isinstance(method, ast.FunctionDef) and method.name == "__init__":
                        enter(method, file)
                return
            found.add(file.tree)
            for node in bound_to_run(scope.body, is_main=file in self._entries):
                found.add(node)
                for other in self.imported(node, file):
                    enter(other.tree, other)
                if isinstance(node, ast.Call):
                    made: set[ast.AST] = {each for each in entered if isinstance(each, ast.ClassDef)}
                    if len(targets := self._called(node, file, made)) == 1:
                        enter(*targets[0])

        for entry in self._entries:
            enter(entry.tree, entry)
            for test in self._tests_in(entry):
                enter(test, entry)
        return found

    def _tests_in(self, entry: SourceFile) -> list[Definition]:
        if "test" not in os.path.basename(entry.path):
            return []
        named = (
            each for name, found in self._definitions.items() if name.startswith("test") for each in found
        )
        return [node for node, _, file in named if file is entry]

    def _base_class(self, base: ast.expr, file: SourceFile) -> tuple[ast.ClassDef, SourceFile] | None:
        """The program's own class that `base` names, if it is sure to be one."""
        match base:
            case ast.Name(name):
                bound = name
            case ast.Attribute(ast.Name(bound), name):
                pass
            case _:
                return None
        imports = [
            node
            for node in ast.walk(file.tree)
            if isinstance(node, ast.Import | ast.ImportFrom)
            and any((alias.asname or alias.name) in (bound, "*") for alias in node.names)
        ]
        homes = [list(self.imported(node, file)) for node in imports]
        # A library's class of the same name may be the one that is meant.
        if not all(homes):
            return None
        near = [other for home in homes for other in home] + ([file] if isinstance(base, ast.Name) else [])
        found = [
            (node, other)
            for node, _, other in self._definitions.get(name, [])
            if other in near and isinstance(node, ast.ClassDef)
        ]
        return found[0] if len(found) == 1 else None

    def _extends_a_library(self, owner: ast.AST, file: SourceFile, seen: tuple[ast.AST, ...] = ()) -> bool:
        bases = [base for base in getattr(owner, "bases", []) if ast.unparse(base) != "object"]
        parents = (self._base_class(base, file) for base in bases)
        return owner in seen or any(
            parent is None or self._extends_a_library(*parent, (*seen, owner)) for parent in parents
        )

    @functools.cached_property
    def never_run(self) -> set[ast.AST]:
        """The insides of the functions and classes whose names stand nowhere else."""
        mentions = collections.Counter(word for file in self.files for word in re.findall(r"\w+", file.text))
        unused = (
            node
            for name, definitions in self._definitions.items()
            if mentions[name] == len(definitions) and name != "main" and not name.startswith(("__", "test"))
            for node, owner, file in definitions
            # A library may call a method of its own subclass, or whatever it decorates.
            if not node.decorator_list and not self._extends_a_library(owner, file)
        )
        return {inner for node in unused for inner in ast.walk(node)}
