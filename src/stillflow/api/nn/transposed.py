"""The transposes of convolution: by its input, which upsamples, and by its filter."""

from typing import Any

import numpy as np

from stillflow.api.array.blocks import required_space_to_batch_paddings
from stillflow.api.array.joining import concat
from stillflow.api.array.shape import shape
from stillflow.api.nn import layout
from stillflow.api.nn.atrous import base_paddings
from stillflow.base import dtypes
from stillflow.base.arguments import renamed
from stillflow.base.named import named
from stillflow.graph.convert import convert_to_tensor, is_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def conv2d_backprop_input(
    input_sizes: Any,
    filter: Any = None,
    out_backprop: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Any = layout.UNDILATED_2D,
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    attrs = layout.convolution_attrs(2, strides, padding, data_format, dilations)
    inputs = input_sizes, renamed("filters", filters, "filter", filter), out_backprop
    return raw.Conv2DBackpropInput(*inputs, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **attrs)


def conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Any = layout.UNDILATED_2D,
    name: str | None = None,
) -> Tensor:
    attrs = layout.convolution_attrs(2, strides, padding, data_format, dilations)
    inputs = input, filter_sizes, out_backprop
    return raw.Conv2DBackpropFilter(*inputs, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **attrs)


def conv3d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NDHWC",
    dilations: Any = layout.UNDILATED_3D,
    name: str | None = None,
) -> Tensor:
    attrs = layout.convolution_attrs(3, strides, padding, data_format, dilations)
    return raw.Conv3DBackpropFilterV2(input, filter_sizes, out_backprop, name=name, **attrs)


@named("depthwise_conv2d_native_backprop_input")
def depthwise_conv2d_backprop_input(
    input_sizes: Any,
    filter: Any,
    out_backprop: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NHWC",
    dilations: Any = layout.UNDILATED_2D,
    name: str | None = None,
) -> Tensor:
    attrs = layout.convolution_attrs(2, strides, padding, data_format, dilations)
    return raw.DepthwiseConv2dNativeBackpropInput(input_sizes, filter, out_backprop, name=name, **attrs)


@named("depthwise_conv2d_native_backprop_filter")
def depthwise_conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NHWC",
    dilations: Any = layout.UNDILATED_2D,
    name: str | None = None,
) -> Tensor:
    attrs = layout.convolution_attrs(2, strides, padding, data_format, dilations)
    return raw.DepthwiseConv2dNativeBackpropFilter(input, filter_sizes, out_backprop, name=name, **attrs)


def conv1d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    row = layout.OneRow(data_format)
    strides, dilations = row.per_axis(strides, "strides"), row.per_axis(dilations, "dilations")
    sizes = output_shape if is_tensor(output_shape) else list(output_shape)
    with name_scope(name, "conv1d_transpose", [input, filters, output_shape]) as scope:

        def upsample(images: Tensor) -> Tensor:
            weights = raw.ExpandDims(filters, 0)
            wider = concat([sizes[: row.axis], [1], sizes[row.axis :]], 0)
            return conv2d_transpose(
                images, weights, wider, strides, padding, row.data_format, scope, dilations=dilations
            )

        return row.apply(upsample, input)


def conv2d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    x, weights = renamed("input", input, "value", value), renamed("filters", filters, "filter", filter)
    attrs = layout.convolution_attrs(2, strides, padding, data_format, dilations)
    return raw.Conv2DBackpropInput(output_shape, weights, x, name=name or "conv2d_transpose", **attrs)


def conv3d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: str = "SAME",
    data_format: str | None = "NDHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    x, weights = renamed("input", input, "value", value), renamed("filters", filters, "filter", filter)
    attrs = layout.convolution_attrs(3, strides, padding, data_format, dilations)
    return raw.Conv3DBackpropInputV2(output_shape, weights, x, name=name or "conv3d_transpose", **attrs)


def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    rank = output_shape.shape.num_elements() if is_tensor(output_shape) else len(output_shape)
    if rank not in (3, 4, 5):
        raise ValueError(f"output_shape must be of length 3, 4 or 5 but was {rank or 'unknown'}.")
    function: Any = (conv1d_transpose, conv2d_transpose, conv3d_transpose)[rank - 3]
    name = name or "conv_transpose"
    return function(
        input, filters, output_shape, strides, padding, data_format, name=name, dilations=dilations
    )


def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: int, padding: str, name: str | None = None
) -> Tensor:
    """Transposes each step of `atrous_conv2d`, in reverse order."""
    with name_scope(name, "atrous_conv2d_transpose", [value, filters, output_shape]):
        if rate < 1:
            raise ValueError(f"rate {rate} cannot be less than one")
        x, weights = convert_to_tensor(value, name="value"), convert_to_tensor(filters, name="filters")
        if rate == 1:
            return conv2d_transpose(x, weights, output_shape, 1, padding)
        sizes = convert_to_tensor(output_shape, dtypes.int32, name="output_shape")
        sizes.shape.assert_is_compatible_with([4])
        block = np.array([rate, rate], np.int32)
        base = base_paddings(padding, shape(weights), block, 2)
        paddings, crops = required_space_to_batch_paddings(sizes[1:3], block, base)
        lengths = (sizes[1:3] + raw.Sum(paddings, 1)) // rate
        inner_sizes = concat([sizes[:1] * rate**2, lengths, sizes[3:]], 0)
        inner = conv2d_backprop_input(inner_sizes, weights, raw.SpaceToBatchND(x, block, crops), 1, "VALID")
        return raw.BatchToSpaceND(inner, block, paddings)
