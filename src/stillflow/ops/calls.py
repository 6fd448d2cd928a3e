"""Ops that call functions of the graph's library. The planner puts the bodies in their place."""

from typing import Any

from stillflow.graph.functions import symbolic_gradient
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, structural
from stillflow.graph.tensor import Tensor

structural("PartitionedCall", "StatefulPartitionedCall", shape=None)
structural("SymbolicGradient", shape=lambda s: list(s.shapes))


@gradient("PartitionedCall", "StatefulPartitionedCall")
def _call_gradient(op: Operation, *grads: Any) -> list[Tensor | None]:
    return symbolic_gradient(op, op.attrs["f"], grads)
