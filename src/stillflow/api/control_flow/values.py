"""Takes what users pass through branches and loops apart into tensors, and puts it together again."""

from collections.abc import Iterator, Sequence
from typing import Any

from stillflow.api.control_flow.tensor_array import TensorArray
from stillflow.graph.composite import Composite, components_of
from stillflow.graph.convert import convert_to_tensor_or_composite
from stillflow.graph.tensor import Tensor


def as_flow_value(value: Any) -> Any:
    return value if isinstance(value, TensorArray) else convert_to_tensor_or_composite(value)


def tensors_in(values: Sequence[Any]) -> list[Tensor]:
    return [part for x in values for part in components_of(x.flow if isinstance(x, TensorArray) else x)]


def _rebuilt(like: Any, remaining: Iterator[Tensor]) -> Any:
    if isinstance(like, TensorArray):
        return like.with_flow(next(remaining))
    if isinstance(like, Composite):
        return like.with_components([next(remaining) for _ in like.components()])
    return next(remaining)


def with_tensors(values: Sequence[Any], tensors: Sequence[Tensor]) -> list[Any]:
    remaining = iter(tensors)
    return [_rebuilt(value, remaining) for value in values]
