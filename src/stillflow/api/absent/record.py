"""TensorFlow 1.15.5's names, as tools/record_names.py recorded them. Paths are below `tensorflow`."""

import enum
import functools
import json
import lzma
from importlib import resources
from typing import Any, Literal, NamedTuple

Kind = Literal["public", "private", "unloaded", "second", "attributes", "derived"]


class Sort(enum.Enum):
    FUNCTION = ""
    CLASS = "c"
    EXCEPTION = "e"
    MODULE = "m"
    VALUE = "v"
    LITERAL = "l"


class Entry(NamedTuple):
    sort: Sort
    homes: tuple[str, ...] = ()
    """Other paths of the same object: first the public ones, then the module that defines it."""
    literal: Any = None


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


def _parse(text: str) -> tuple[str, Entry]:
    head, _, tail = text.partition("=")
    name, _, letter = head.partition(":")
    if Sort(letter) is Sort.LITERAL:
        return name, Entry(Sort.LITERAL, literal=json.loads(tail))
    return name, Entry(Sort(letter), tuple(tail.split(",")) if tail else ())


@functools.cache
def entries(path: str) -> dict[str, Entry]:
    """What 1.15's module holds, by name. A public module's names with an underscore are not recorded."""
    return dict(map(_parse, (modules("public").get(path) or modules("private").get(path, "")).split()))


@functools.cache
def names(path: str) -> dict[str, str]:
    """The names of 1.15's module, each with the path that it is a second name for, or an empty one."""
    return {name: next(iter(entry.homes), "") for name, entry in entries(path).items()}


def is_module(path: str) -> bool:
    return path in modules("public") or path in modules("private")


def is_importable(path: str) -> bool:
    return is_module(path) or path in modules("unloaded")


def had(path: str, name: str) -> bool:
    return name in entries(path) or is_importable(join(path, name))


def only_in_version_2(path: str, name: str) -> bool:
    return name in modules("second").get(path, "").split() and not had(path, name)
