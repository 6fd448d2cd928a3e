"""A project's source files, and the top-level modules that they import from elsewhere."""

import ast
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from stillflow.old_world.notebook_files import code_cells

_NOT_THE_PROJECT = {"__pycache__", "node_modules", "site-packages"}
_MODULE_SUFFIXES = (".py", ".pyx", ".so", ".pyd")
# Lines are matched and not parsed whole, since parsing Python 2 takes a second for each thousand.
_IMPORT = re.compile(r"^([ \t]*)(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|(import[ \t][^#;\n]+))", re.MULTILINE)


class Import(NamedTuple):
    module: str
    path: Path
    is_top_level: bool


def folder_contents(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        environments = {
            x for x in folders for sign in ("pyvenv.cfg", "conda-meta") if Path(parent, x, sign).exists()
        }
        folders[:] = sorted(name for name in set(folders) - _NOT_THE_PROJECT - environments if name[0] != ".")
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def source_text(path: Path) -> str:
    """Empty for a file that cannot be read, which `stillflow check` reports."""
    with contextlib.suppress(OSError, ValueError):
        if path.suffix == ".ipynb":
            return "\n".join(code_cells(str(path)).values())
        return path.read_text("utf-8-sig", "replace")
    return ""


def _imported(text: str) -> Iterator[tuple[str, bool]]:
    for indent, module, statement in _IMPORT.findall(text):
        with contextlib.suppress(SyntaxError, ValueError):
            names = [module] if module else [alias.name for alias in ast.parse(statement).body[0].names]  # type: ignore[attr-defined]
            yield from ((name.partition(".")[0], not indent) for name in names)


def imported_modules(path: Path) -> set[str]:
    return {module for module, _ in _imported(source_text(path))}


class Project:
    def __init__(self, root: Path) -> None:
        self.root, self.files = root, list(folder_contents(root))
        self.sources = [path for path in self.files if path.suffix in (".py", ".ipynb")]
        self.readmes = [path for path in self.files if path.parent == root and path.stem.lower() == "readme"]
        modules = (path.relative_to(root) for path in self.files if path.suffix in _MODULE_SUFFIXES)
        self.module_names = {
            root.resolve().name,
            *(part.partition(".")[0] for x in modules for part in x.parts),
        }
        """Any of these might be importable, by some change to the search path."""

    def has_module(self, name: str, importer: Path) -> bool:
        """Whether one of its own surely hides an installed module of that name."""
        folders = (self.root, self.root / "src", importer.parent)
        own = (path for folder in folders for path in (folder / f"{name}.py", folder / name / "__init__.py"))
        return any(path != importer and path.is_file() for path in own)

    def imports(self) -> Iterator[Import]:
        """Without those of the scripts that package the project and build its documentation."""
        for path in (
            path for path in self.sources if not path.match("setup.py") and not path.match("doc*/conf.py")
        ):
            for module, is_top_level in dict.fromkeys(_imported(source_text(path))):
                if module not in self.module_names or not self.has_module(module, path):
                    yield Import(module, path, is_top_level)
