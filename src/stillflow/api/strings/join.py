"""Joining strings."""

from typing import Any

from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def string_join(inputs: Any, separator: str = "", name: str | None = None) -> Tensor:
    return raw.StringJoin(inputs, separator=separator, name=name)
