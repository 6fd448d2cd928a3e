"""A graph's inputs."""

from typing import Any

from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    return raw.Placeholder(dtype=dtype, shape=shape, name=name)


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Tensor:
    return raw.PlaceholderWithDefault(input, shape=shape, name=name)
