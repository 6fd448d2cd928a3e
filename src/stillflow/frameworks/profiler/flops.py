"""How many float operations an op counts as. These are 1.15's conventions, which papers' figures rest on.

So types that it did not count (AddV2, BatchMatMulV2, Relu, fused batch norm) count for nothing here either.
"""

import math
from collections.abc import Callable

from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def _sizes(x: Tensor) -> list[int]:
    x.shape.assert_is_fully_defined()
    return x.shape.as_list()


def _size(x: Tensor) -> int:
    return math.prod(_sizes(x))


def _made(op: Operation) -> int:
    return _size(op.outputs[0])


def _given(op: Operation) -> int:
    return _size(op.inputs[0])


def _product(op: Operation) -> int:
    return 2 * _made(op) * _sizes(op.inputs[0])[-2 if op.attrs.get("transpose_a") else -1]


def _window(op: Operation) -> int:
    return math.prod(op.attrs["ksize"])


def _convolution_gradient(op: Operation, images: Tensor, kernel: Tensor) -> int:
    return 2 * _size(images) * _size(kernel) // (_sizes(images)[-1] * math.prod(op.attrs["strides"]))


def _for_each(count: int, op_types: str) -> dict[str, Callable[[Operation], int]]:
    return dict.fromkeys(op_types.split(), lambda op: count * _made(op))


_COUNTS: dict[str, Callable[[Operation], int]] = {
    **_for_each(
        1, "Add AssignAdd AssignSub BiasAdd Log Maximum Minimum Mul Neg Pow RealDiv Reciprocal Square Sub"
    ),
    **_for_each(1, "Equal Greater GreaterEqual Less LessEqual NotEqual"),
    **_for_each(2, "Rsqrt SquaredDifference"),
    **_for_each(4, "RsqrtGrad"),
    **_for_each(5, "Softmax"),
    **dict.fromkeys(("ArgMax", "ArgMin", "BiasAddGrad", "Sum"), lambda op: _given(op) - _made(op)),
    **dict.fromkeys(("MatMul", "BatchMatMul"), _product),
    **dict.fromkeys(("AvgPool", "MaxPool"), lambda op: _made(op) * _window(op)),
    **dict.fromkeys(("Conv2D", "Conv3D"), lambda op: 2 * _made(op) * math.prod(_sizes(op.inputs[1])[:-1])),
    **dict.fromkeys(
        ("DepthwiseConv2dNative", "Dilation2D"),
        lambda op: 2 * _made(op) * math.prod(_sizes(op.inputs[1])[:2]),
    ),
    "AddN": lambda op: _given(op) * (len(op.inputs) - 1),
    "AvgPoolGrad": lambda op: 2 * _size(op.inputs[1]) * _window(op),
    "Conv2DBackpropFilter": lambda op: _convolution_gradient(op, op.inputs[0], op.outputs[0]),
    "Conv2DBackpropInput": lambda op: _convolution_gradient(op, op.outputs[0], op.inputs[1]),
    "L2Loss": lambda op: 3 * _given(op) - 1,
    "MaxPoolGrad": lambda op: _size(op.inputs[1]) * (_window(op) + 1),
    "Mean": _given,
}


def float_operations(op: Operation) -> int | None:
    """None if a shape that the count needs is unknown."""
    try:
        return _COUNTS[op.type](op) if op.type in _COUNTS else 0
    except ValueError:
        return None
