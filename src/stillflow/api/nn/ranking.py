"""The largest elements along the last axis."""

from typing import Any, NamedTuple

from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


class TopKV2(NamedTuple):
    values: Any
    indices: Any


def top_k(input: Any, k: Any = 1, sorted: bool = True, name: str | None = None) -> TopKV2:
    return TopKV2(*raw.TopKV2(input, k, sorted=sorted, name=name))


def in_top_k(predictions: Any, targets: Any, k: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "in_top_k", [predictions, targets]):
        return raw.InTopKV2(predictions, targets, k, name=name)


def nth_element(input: Any, n: Any, reverse: bool = False, name: str | None = None) -> Tensor:
    return raw.NthElement(input, n, reverse=reverse, name=name)
