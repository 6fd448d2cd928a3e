"""Tells a program's own code, and old packages, from Python itself and today's libraries."""

import functools
import os
import re
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_STILLFLOW = os.path.dirname(os.path.dirname(__file__)) + os.sep
_INSTALLED = re.compile(r"(.*[\\/](?:site|dist)-packages)[\\/]([^\\/.]+)")
_LEAST_PYTHON = re.compile(rb"\nRequires-Python:.*?(?:>=?|~=|==) *(\d+)(?:\.(\d+))?")
_NAMED_PYTHON = re.compile(rb"\nClassifier: Programming Language :: Python :: 3\.(\d+)")
_FOR_TENSORFLOW = re.compile(rb"(?im)^((Name|Summary): .*|Requires-Dist: )tensorflow")


def is_project_file(path: str) -> bool:
    return not path.startswith((_STANDARD_LIBRARY, _STILLFLOW)) and not _INSTALLED.match(path)


def _content(*path: str) -> bytes | None:
    try:
        with open(os.path.join(*path), "rb") as file:
            return file.read()
    except OSError:
        return None


@functools.cache
def _records(folder: str) -> dict[str, str]:
    """The folder's dist-info entries by package name. `importlib.metadata` is too slow for start-up."""
    entries = os.listdir(folder) if os.path.isdir(folder) else []
    return {entry.partition("-")[0].lower(): entry for entry in entries if entry.endswith(".dist-info")}


@functools.cache
def _records_by_import_name(folder: str) -> dict[str, str]:
    """For packages such as `sonnet`, which dm-sonnet installs. A namespace package has no one owner."""
    return {
        name: entry
        for entry in _records(folder).values()
        for name in os.fsdecode(_content(folder, entry, "top_level.txt") or b"").split()
        if os.path.isfile(os.path.join(folder, name, "__init__.py"))
    }


def _is_old_release(metadata: bytes) -> bool:
    """Whether it admits Python 3.6 and names none after 3.10, the last before NumPy dropped `np.float`.

    A library for TensorFlow is given until Python 3.9 and 3.12: TensorFlow kept it on NumPy 1 that long.
    """
    found = _LEAST_PYTHON.search(metadata)
    least = (int(found[1]), int(found[2] or 0)) if found else (0, 0)
    newest = max(map(int, _NAMED_PYTHON.findall(metadata)), default=0)
    if _FOR_TENSORFLOW.search(metadata):
        return newest <= 12 and least <= (3, 9)
    return newest <= 10 and least <= (3, 6)


@functools.cache
def _is_old_package(folder: str, package: str) -> bool:
    entry = _records(folder).get(package.lower()) or _records_by_import_name(folder).get(package)
    metadata = _content(folder, entry, "METADATA") if entry else None
    return metadata is not None and _is_old_release(metadata)


@functools.cache
def _is_old_file(path: str) -> bool:
    installed = _INSTALLED.match(path)
    return _is_old_package(*installed.groups()) if installed else is_project_file(path)


def is_old_code(module_globals: dict[str, Any]) -> bool:
    path = module_globals.get("__file__")
    return _is_old_file(path) if isinstance(path, str) else module_globals.get("__name__") == "__main__"
