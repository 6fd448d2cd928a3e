"""Ops that read, write and find files."""

from typing import Any

from stillflow.base.text import path_to_str
from stillflow.graph.emit import raw
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def read_file(filename: Any, name: str | None = None) -> Tensor:
    return raw.ReadFile(path_to_str(filename), name=name)


def write_file(filename: Any, contents: Any, name: str | None = None) -> Operation:
    return raw.WriteFile(path_to_str(filename), contents, name=name)


def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    return raw.MatchingFiles(path_to_str(pattern), name=name)
