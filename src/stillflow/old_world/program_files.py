"""Finds a program's own files by following its imports, without running it."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence

from stillflow.old_world.ownership import is_project_file

_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+)?import[ \t]*(\([^)]*|(?:[^\n#;\\]|\\\r?\n)*)", re.MULTILINE
)
_QUOTED_PATH = re.compile(r"""["']([\w./-]+)["']""")


def module_files(name: str, folder: str) -> list[str]:
    """The files that importing `name` from `folder` runs: the packages above it, and itself."""
    found: list[str] = []
    for part in name.split("."):
        folder = os.path.join(folder, part)
        found += filter(os.path.isfile, (os.path.join(folder, "__init__.py"), f"{folder}.py"))
        if not os.path.isdir(folder):
            break
    return found


def _added_folders(source: str, here: str) -> list[str]:
    """Where a file that edits `sys.path` may point it: upward, or at a folder that it names."""
    above = [here, os.path.dirname(here), os.path.dirname(os.path.dirname(here))]
    named = (
        os.path.join(folder, name.lstrip("/")) for name in _QUOTED_PATH.findall(source) for folder in above
    )
    return [*map(os.path.normpath, filter(os.path.isdir, named)), *above]


def _imported_by(path: str, source: str, folders: list[str]) -> Iterator[str]:
    here = os.path.dirname(path)
    if "sys.path" in source:
        folders += [folder for folder in dict.fromkeys(_added_folders(source, here)) if folder not in folders]
    for dots, module, items in _IMPORT.findall(source):
        names = [f"{module}.{name}".lstrip(".") for name in re.findall(r"(?:^|[,(])[\s\\]*([\w.*]+)", items)]
        searched = (
            [os.path.normpath(os.path.join(here, *[".."] * (len(dots) - 1)))] if dots else [here, *folders]
        )
        for name in names:
            yield from next(filter(None, (module_files(name, folder) for folder in searched)), [])


def imported_files(
    entries: Sequence[tuple[str, str]],
    search_path: Sequence[str],
    is_wanted: Callable[[str], bool] = is_project_file,
) -> list[str]:
    """All that the `entries`, each a path and its text, lead to. They are not among it."""
    folders = [folder for folder in map(os.path.abspath, search_path) if is_wanted(os.path.join(folder, "x"))]
    pending, seen, found = list(entries), {path for path, _ in entries}, []
    for path, source in pending:
        for new in _imported_by(path, source, folders):
            if new not in seen and is_wanted(new):
                seen.add(new)
                with contextlib.suppress(OSError), open(new, encoding="utf-8", errors="replace") as file:
                    pending.append((new, file.read()))
                    found.append(new)
    return found
