"""Whether the installed libraries that a project imports can work on TensorFlow 1 as Stillflow has it."""

import ast
import functools
import importlib.metadata
import importlib.util
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from stillflow.cli.check.references import references
from stillflow.cli.check.tensorflow_names import imports_anyway, lacking
from stillflow.cli.setup import catalog
from stillflow.launcher.environments import ACTIVE, RECORD
from stillflow.old_world.program_files import module_files
from stillflow.old_world.python2.choice import readable_files
from stillflow.old_world.python2.flow import bound_to_run


def _version(name: str) -> str | None:
    return next((found.version for found in importlib.metadata.distributions(name=name)), None)


def wrong_release(module: str) -> str | None:
    name = catalog.BY_MODULE.get(module) or canonicalize_name(module)
    if name not in catalog.LAST_FOR_TENSORFLOW_1 or not (version := _version(name)):
        return None
    limit = SpecifierSet(catalog.LAST_FOR_TENSORFLOW_1[name], prereleases=True)
    if version not in limit:
        return f"{name} {version} is installed, which is not for TensorFlow 1: that needs {name}{limit}"
    return None


def _loaded_with(module: str) -> Iterator[tuple[str, str, int]]:
    """The missing TensorFlow names that importing `module` is bound to use, with their places."""
    top = module.partition(".")[0]
    spec = importlib.util.find_spec(top)
    if not spec or not spec.origin or not spec.origin.endswith(".py"):
        return
    root = os.path.dirname(os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin)
    pending = module_files(module, root)
    for path in pending:
        for source in readable_files([path]):
            sure = list(bound_to_run(source.tree.body))
            lines = {getattr(node, "lineno", 0) for node in sure if not isinstance(node, ast.FunctionDef)}
            for found in references(source.tree):
                is_needed = (
                    found.line in lines and not found.optional and found.path.startswith("tensorflow.")
                )
                reason = lacking(found.module, found.attributes) if is_needed else None
                if reason and not imports_anyway(reason):
                    yield reason, os.path.relpath(path, root), found.line
            for node in sure:
                new = (
                    x for name, folder in _imports(node, path, root, top) for x in module_files(name, folder)
                )
                pending += [each for each in dict.fromkeys(new) if each not in pending]


def _imports(node: ast.AST, path: str, root: str, top: str) -> Iterator[tuple[str, str]]:
    """The modules of the same library that a statement loads, each with the folder to look in."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        level, start = getattr(node, "level", 0), getattr(node, "module", None)
        folder = os.path.normpath(os.path.join(path, *[".."] * level)) if level else root
        names = (f"{start}.{alias.name}" if start else alias.name for alias in node.names)
        yield from ((name, folder) for name in names if level or name.partition(".")[0] == top)


@functools.cache
def _uses_tensorflow(top: str) -> bool:
    """Reading every library's files would take long, and most say whether they build on TensorFlow."""
    name = catalog.BY_MODULE.get(top) or canonicalize_name(top)
    if name in catalog.LAST_FOR_TENSORFLOW_1:
        return True
    found = importlib.metadata.distributions(name=name)
    return any("tensorflow" in (each.read_text("METADATA") or "").lower() for each in found)


def _setup_record() -> dict[str, Any]:
    if ACTIVE not in os.environ or not (record := Path(os.environ[ACTIVE], RECORD)).is_file():
        return {}
    return json.loads(record.read_bytes())


def failed_at_setup(top: str) -> bool:
    return (catalog.BY_MODULE.get(top) or canonicalize_name(top)) in _setup_record().get("failed", [])


def _error_at_setup(top: str) -> str | None:
    errors: dict[str, str] = _setup_record().get("import_errors", {})
    return errors.get(catalog.BY_MODULE.get(top) or canonicalize_name(top))


@functools.cache
def failing_import(module: str) -> str | None:
    top = module.partition(".")[0]
    if error := _error_at_setup(top):
        return f"{top} did not import when it was set up: {error}"
    if top in ("tensorboard", "absl") or not _uses_tensorflow(top):
        return None
    return next(
        (f"{top} cannot be imported ({path}:{line}): {why}" for why, path, line in _loaded_with(module)), None
    )
