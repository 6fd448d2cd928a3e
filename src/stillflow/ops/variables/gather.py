"""Ops that read part of a resource variable."""

from typing import Any

from stillflow.base.arguments import not_supported
from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel, Variable
from stillflow.graph.operation import Operation
from stillflow.graph.registry import Effect, Trait, gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.array.gather import gather, gathered_shape, rows_gradient
from stillflow.ops.array.nd_indexing import gather_nd, gather_nd_gradient, gather_nd_shape


def _gather_shape(s: ShapeQuery) -> Shape:
    batch_dims = s.attrs["batch_dims"]
    return gathered_shape(s.shapes[0], s.shapes[1], batch_dims, batch_dims)


@kernel(
    "ResourceGather",
    shape=_gather_shape,
    effect=Effect.READS_VARIABLES,
    traits=Trait.GATHERS | Trait.GATHERS_ROWS,
)
def _gather(k: Kernel, variable: Variable, indices: Array) -> Array:
    batch_dims = k.attrs["batch_dims"]
    return gather(k, variable.value, indices, batch_dims, batch_dims)


@gradient("ResourceGather")
def _gather_gradient(op: Operation, grad: Any) -> tuple[Any, ...]:
    if op.attrs["batch_dims"]:
        not_supported("The gradient of ResourceGather with batch_dims")
    return rows_gradient(op.inputs[0], op.inputs[1], grad), None


@kernel("ResourceGatherNd", shape=gather_nd_shape, effect=Effect.READS_VARIABLES)
def _gather_nd(k: Kernel, variable: Variable, indices: Array) -> Array:
    return gather_nd(k, variable.value, indices)


gradient("ResourceGatherNd")(gather_nd_gradient)
