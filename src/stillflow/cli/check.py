"""`stillflow check`: what stands between a project and a run, found without running any of it."""

import ast
import functools
import importlib
import importlib.util
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from stillflow.api import modes
from stillflow.cli.references import Reference, references
from stillflow.launcher.finder import redirect_imports
from stillflow.old_world.program_files import program_files
from stillflow.old_world.python2.signs import old_signs
from stillflow.old_world.python2.source import SourceFile
from stillflow.old_world.python2.table import STANDARD_LIBRARY
from stillflow.old_world.shims.table import MEMBERS, OLD_LIBRARIES

_PACKAGE_NAMES = {
    "Bio": "biopython",
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "keras": "keras==2.2.4",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
# These also exist on classes that never lost them.
_MEMBER_NAMES = {row.rpartition(".")[2] for row in MEMBERS if "__" not in row} - {"value", "iteritems", "ptp"}
_NOT_THE_PROJECT = {"__pycache__", "node_modules", "site-packages"}


class Finding(NamedTuple):
    path: str
    line: int
    text: str
    blocks: bool = False

    def __str__(self) -> str:
        return f"{os.path.relpath(self.path)}:{self.line}: {'error' if self.blocks else 'note'}: {self.text}"


def _folder_contents(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if not (
                name.startswith(".") or name in _NOT_THE_PROJECT or Path(parent, name, "pyvenv.cfg").exists()
            )
        )
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def source_paths(target: Path) -> list[str]:
    """Every Python file in a folder, or a script and the project's files that it imports."""
    if target.is_dir():
        return [str(path) for path in _folder_contents(target) if path.suffix == ".py"]
    return program_files([str(target)], [str(target.parent), os.getcwd()])


@functools.cache
def _lacking(module: str, attributes: tuple[str, ...]) -> str | None:
    """Why a name below `tensorflow` cannot be used, if it cannot. Only Stillflow itself is imported."""
    path = module
    try:
        found = importlib.import_module(module)
        for attribute in attributes:
            # What lies below any other object, such as a flag's value, is the program's to create.
            if not isinstance(found, (ModuleType, type)):
                break
            path = f"{path}.{attribute}"
            if (
                not hasattr(found, attribute)
                and hasattr(found, "__path__")
                and importlib.util.find_spec(path)
            ):
                found = importlib.import_module(path)
            else:
                found = getattr(found, attribute)
    except (AttributeError, ImportError) as error:
        advice = str(error).partition(". ")[2]
        return f"{path} is not in Stillflow. {advice}".strip(". ")
    return f"{path} is not supported by Stillflow" if isinstance(found, modes.Refusal) else None


def _shim(path: str) -> str | None:
    """The longest start of `path` that a shim provides, with the next name if it is a module."""
    starts = list(itertools.accumulate(path.split("."), "{}.{}".format))
    for start, longer in reversed(list(zip(starts, [*starts[1:], path]))):
        if start in OLD_LIBRARIES.removed or start == "numpy.fromstring":
            return start
        if start in OLD_LIBRARIES.modules:
            return longer
    return None


def _required_modules(path: str) -> list[str]:
    """The top-level modules that must be installed for a reference to work."""
    top = path.partition(".")[0]
    moved = [new for old, new in OLD_LIBRARIES.modules.items() if f"{path}.".startswith(f"{old}.")]
    sources = [source.partition(".")[0] for source in moved[0].split()] if moved else []
    return [name for name in sources if name] + [top] * (top not in OLD_LIBRARIES.modules)


def _reference_problems(reference: Reference, own_modules: set[str]) -> Iterator[tuple[str, bool]]:
    top = reference.module.partition(".")[0]
    if top == "tensorflow":
        if reason := _lacking(reference.module, reference.attributes):
            yield reason, True
    elif top not in STANDARD_LIBRARY.modules:
        for name in _required_modules(reference.path) if reference.is_import else []:
            if name not in own_modules and importlib.util.find_spec(name) is None:
                advice = f": pip install {_PACKAGE_NAMES[name]}" if name in _PACKAGE_NAMES else ""
                yield f"the package {name} is not installed{advice}", True
        if shim := _shim(reference.path):
            yield f"{shim} is gone from its library, and a shim will provide it", False


def _file_findings(path: str, own_modules: set[str]) -> Iterator[Finding]:
    try:
        source = SourceFile(path)
    except (SyntaxError, ValueError, OSError) as error:
        reason = getattr(error, "msg", error)
        yield Finding(
            path, getattr(error, "lineno", None) or 1, f"cannot be read as Python 2 or 3: {reason}", True
        )
        return
    if lines := [getattr(sign.node, "lineno", source.old_syntax_line) for sign in old_signs(source)]:
        yield Finding(path, source.old_syntax_line or min(lines), "this is Python 2, and will be translated")
    for reference in references(source.tree):
        for text, blocks in _reference_problems(reference, own_modules):
            excused = blocks and reference.optional
            yield Finding(
                path, reference.line, text + " (the code has a fallback)" * excused, blocks and not excused
            )
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Attribute) and node.attr in _MEMBER_NAMES:
            yield Finding(
                path, node.lineno, f".{node.attr}() is gone from its library, and a shim will provide it"
            )


def findings(target: Path, paths: list[str]) -> list[Finding]:
    """In order of file and line."""
    redirect_imports()
    root = target if target.is_dir() else Path(os.path.commonpath([os.path.dirname(path) for path in paths]))
    files = _folder_contents(root) if target.is_dir() else map(Path, paths)
    modules = (path for path in files if path.suffix in (".py", ".pyx", ".so", ".pyd"))
    own_modules = {root.resolve().name, "__main__"}
    own_modules.update(part.partition(".")[0] for path in modules for part in path.relative_to(root).parts)
    return sorted({found for path in paths for found in _file_findings(path, own_modules)})
