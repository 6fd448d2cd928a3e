"""Adding a vector along the channel axis."""

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.basics import zeros_like
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.nn.numerics import as_rows, column_sums, widened
from stillflow.ops.nn.windows import channel_axis


def _bias_add_shape(s: ShapeQuery) -> Shape:
    value = shapes.with_rank_at_least(s.shapes[0], 2)
    (channels,) = shapes.with_rank(s.shapes[1], 1)
    if value is None:
        return None
    sizes, axis = list(value), channel_axis(s.attrs)
    sizes[axis] = shapes.merge_dims(sizes[axis], channels)
    return tuple(sizes)


@kernel("BiasAdd", "BiasAddV1", shape=_bias_add_shape)
def _bias_add(k: Kernel, value: Array, bias: Array) -> Array:
    if channel_axis(k.attrs) == 1:
        bias = bias.reshape(bias.shape + (1,) * (value.ndim - 2))
    return value + bias


@gradient("BiasAdd", "BiasAddV1")
def _bias_add_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, Tensor]:
    return grad, raw.BiasAddGrad(grad, data_format=op.attrs.get("data_format"))


def _channels_shape(s: ShapeQuery) -> Shape:
    return (shapes.dim_at(shapes.with_rank_at_least(s.shapes[0], 2), channel_axis(s.attrs)),)


@kernel("BiasAddGrad", shape=_channels_shape)
def _bias_add_grad(k: Kernel, grad: Array) -> Array:
    if channel_axis(k.attrs) == 1:
        return widened(grad).sum(axis=(0, *range(2, grad.ndim)))
    return column_sums(k, as_rows(widened(grad)))


@gradient("BiasAddGrad")
def _bias_add_grad_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    return [raw.BiasAdd(zeros_like(op.inputs[0]), grad, data_format=op.attrs["data_format"])]
