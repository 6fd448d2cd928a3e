"""TensorFlow 1.15.5's names, as tools/record_names.py recorded them. Paths are below `tensorflow`."""

import functools
import lzma
from importlib import resources
from typing import Literal

Kind = Literal["public", "private", "unloaded", "second"]


def join(path: str, name: str) -> str:
    return f"{path}.{name}".strip(".")


@functools.cache
def modules(kind: Kind) -> dict[str, str]:
    """Each module's entries, as text. "unloaded" ones have none, and "second" is TensorFlow 2's API."""
    return {path: entries for found, path, entries in _rows() if found == kind}


@functools.cache
def _rows() -> list[list[str]]:
    packed = resources.files(__package__).joinpath("names.txt.xz").read_bytes()
    return [line.split("\t") for line in lzma.decompress(packed).decode().splitlines()]


@functools.cache
def names(path: str) -> dict[str, str]:
    """The names of 1.15's module, each with the path that it is a second name for, or an empty one."""
    entries = modules("public").get(path) or modules("private").get(path, "")
    return {name: home for name, _, home in (entry.partition("=") for entry in entries.split())}


def is_module(path: str) -> bool:
    return path in modules("public") or path in modules("private")


def is_private_module(path: str) -> bool:
    return path in modules("private") or (path in modules("unloaded") and "python" in path.split("."))


def had(path: str, name: str) -> bool:
    return name in names(path) or is_module(join(path, name)) or join(path, name) in modules("unloaded")


def only_in_version_2(path: str, name: str) -> bool:
    return name in modules("second").get(path, "").split() and not had(path, name)
