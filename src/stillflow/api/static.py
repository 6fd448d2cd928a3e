"""Sizes and conditions that are plain Python when the graph decides them, and tensors otherwise."""

from typing import Any

from stillflow.graph.convert import convert_to_tensor, is_tensor
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
from stillflow.graph.inference import constant_value
from stillflow.graph.tensor import Tensor


def known(value: Any) -> Any:
    """A scalar as a Python number if the graph decides it, and otherwise as a tensor."""
    if not is_tensor(value):
        return value
    value = convert_to_tensor(value)
    return value if (constant := constant_value(value)) is None else constant.item()


def require(x: Tensor, conditions: dict[str, Any]) -> Tensor:
    """`x`, once each condition holds. One that is known now raises now, with its key as the message."""
    checks = []
    for message, holds in conditions.items():
        if is_tensor(holds := known(holds)):
            checks.append(raw.Assert(holds, [message]))
        elif not holds:
            raise ValueError(message)
    if not checks:
        return x
    with get_default_graph().control_dependencies(checks):
        return raw.Identity(x, name="control_dependency")
