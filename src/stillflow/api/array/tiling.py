"""Repeating a tensor's elements."""

from typing import Any

from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    return raw.Tile(input, multiples, name=name)
