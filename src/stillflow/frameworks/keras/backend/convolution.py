"""Convolution and pooling. Each works on channels last, and transposes the other layout."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.api.array.ordering import transpose
from stillflow.api.array.padding import pad
from stillflow.api.array.shape import reshape
from stillflow.api.math.products import matmul
from stillflow.api.nn import convolution, pooling, transposed
from stillflow.api.nn.activations import bias_add as add_to_channels
from stillflow.base.named import named
from stillflow.frameworks.layers.settings import normalize_data_format
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def _is_first(data_format: str | None) -> bool:
    return normalize_data_format(data_format) == "channels_first"


def on_channels_last(function: Callable[[Tensor], Tensor], x: Any, data_format: str | None) -> Tensor:
    x = convert_to_tensor(x)
    if not _is_first(data_format):
        return function(x)
    last = len(x.shape) - 1
    return transpose(function(transpose(x, [0, *range(2, last + 1), 1])), [0, last, *range(1, last)])


def _padding(padding: str) -> str:
    if padding not in ("same", "valid"):
        raise ValueError(f"Invalid padding: {padding}. Use 'same' or 'valid'.")
    return padding.upper()


def conv2d(
    x: Any,
    kernel: Any,
    strides: Any = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = (1, 1),
) -> Tensor:
    def convolve(x: Tensor) -> Tensor:
        return convolution.convolution(x, kernel, _padding(padding), strides, dilation_rate)

    return on_channels_last(convolve, x, data_format)


def conv3d(
    x: Any,
    kernel: Any,
    strides: Any = (1, 1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = (1, 1, 1),
) -> Tensor:
    return conv2d(x, kernel, strides, padding, data_format, dilation_rate)


def conv1d(
    x: Any,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Tensor:
    strides, rates = np.ravel(strides).tolist(), np.ravel(dilation_rate).tolist()
    if padding == "causal":
        before = [(0, 0), (rates[0] * (int(kernel.shape[0]) - 1), 0), (0, 0)]
        x, padding = on_channels_last(lambda x: pad(x, before), x, data_format), "valid"
    return conv2d(x, kernel, strides, padding, data_format, rates)


def conv2d_transpose(
    x: Any,
    kernel: Any,
    output_shape: Any,
    strides: Any = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = (1, 1),
) -> Tensor:
    def spread(x: Tensor) -> Tensor:
        batch, *sizes = (output_shape[axis] for axis in range(len(x.shape)))
        sizes = [
            raw.Shape(x)[0] if batch is None else batch,
            *(sizes[1:] + sizes[:1] if _is_first(data_format) else sizes),
        ]
        if max(dilation_rate) > 1:
            return transposed.atrous_conv2d_transpose(x, kernel, sizes, dilation_rate[0], _padding(padding))
        return transposed.conv_transpose(x, kernel, sizes, [1, *strides, 1], _padding(padding))

    return on_channels_last(spread, x, data_format)


def conv3d_transpose(
    x: Any,
    kernel: Any,
    output_shape: Any,
    strides: Any = (1, 1, 1),
    padding: str = "valid",
    data_format: str | None = None,
) -> Tensor:
    return conv2d_transpose(x, kernel, output_shape, strides, padding, data_format)


def depthwise_conv2d(
    x: Any,
    depthwise_kernel: Any,
    strides: Any = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = (1, 1),
) -> Tensor:
    def convolve(x: Tensor) -> Tensor:
        return convolution.depthwise_conv2d(
            x, depthwise_kernel, [1, *strides, 1], _padding(padding), dilation_rate
        )

    return on_channels_last(convolve, x, data_format)


def separable_conv2d(
    x: Any,
    depthwise_kernel: Any,
    pointwise_kernel: Any,
    strides: Any = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = (1, 1),
) -> Tensor:
    x = depthwise_conv2d(x, depthwise_kernel, strides, padding, data_format, dilation_rate)
    return conv2d(x, pointwise_kernel, data_format=data_format)


def pool2d(
    x: Any,
    pool_size: Any,
    strides: Any = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    pool_mode: str = "max",
) -> Tensor:
    if pool_mode not in ("max", "avg"):
        raise ValueError(f"Invalid pooling mode: {pool_mode}. Use 'max' or 'avg'.")
    pool = pooling.max_pool_v2 if pool_mode == "max" else pooling.avg_pool_v2
    return on_channels_last(
        lambda x: pool(x, list(pool_size), list(strides), _padding(padding)), x, data_format
    )


def pool3d(
    x: Any,
    pool_size: Any,
    strides: Any = (1, 1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    pool_mode: str = "max",
) -> Tensor:
    return pool2d(x, pool_size, strides, padding, data_format, pool_mode)


def bias_add(x: Any, bias: Any, data_format: str | None = None) -> Tensor:
    """`bias` is a vector for the channels, or has the shape of one example with its channels last."""
    x, bias = convert_to_tensor(x), convert_to_tensor(bias)
    if len(bias.shape) not in (1, len(x.shape) - 1):
        raise ValueError(
            f"Unexpected bias dimensions {len(bias.shape)}, expect to be 1 or {len(x.shape) - 1}"
        )
    if len(bias.shape) == 1:
        return add_to_channels(x, bias, "NCHW" if _is_first(data_format) else "NHWC")
    *space, channels = bias.shape.as_list()
    return x + (reshape(bias, [channels, *space]) if _is_first(data_format) else bias)


@named("local_conv2d")
def local_conv(
    inputs: Any,
    kernel: Any,
    kernel_size: Sequence[int],
    strides: Sequence[int],
    output_shape: Sequence[int],
    data_format: str | None = None,
) -> Tensor:
    """`kernel` holds a matrix for each output position, whose rows follow the layout of the input."""
    inputs, first = convert_to_tensor(inputs), _is_first(data_format)
    _, width, filters = kernel.shape.as_list()
    # The index of every element of one example, cut into the windows.
    elements: Any = np.arange(np.prod(inputs.shape.as_list()[1:])).reshape(inputs.shape.as_list()[1:])
    windows = []
    for position in itertools.product(*map(range, output_shape)):
        spans = [slice(at * step, at * step + size) for at, step, size in zip(position, strides, kernel_size)]
        windows.append(elements[(..., *spans) if first else tuple(spans)].reshape(width))
    patches = raw.GatherV2(reshape(inputs, [-1, elements.size]), np.stack(windows), 1)
    outputs = matmul(transpose(patches, [1, 0, 2]), kernel)
    if first:
        return reshape(transpose(outputs, [1, 2, 0]), [-1, filters, *output_shape])
    return reshape(transpose(outputs, [1, 0, 2]), [-1, *output_shape, filters])


def local_conv1d(
    inputs: Any, kernel: Any, kernel_size: Any, strides: Any, data_format: str | None = None
) -> Tensor:
    return local_conv(inputs, kernel, kernel_size, strides, [int(kernel.shape[0])], data_format)
