"""Version 2's convolutions and pools."""

from typing import Any

from stillflow.api.nn import convolution as convolutions
from stillflow.api.nn import neighbourhoods, pooling, transposed
from stillflow.api.random import seed_attrs
from stillflow.base import dtypes
from stillflow.graph.tensor import Tensor, TensorLike


def _require_channels_last(data_format: str) -> None:
    if data_format != "NHWC":
        raise ValueError(f"Data formats other than NHWC are not yet supported: {data_format!r}")


def conv1d(
    input: TensorLike,
    filters: TensorLike,
    stride: Any,
    padding: Any,
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return convolutions.conv1d(
        input, filters, stride, padding, data_format=data_format, dilations=dilations, name=name
    )


def conv2d(
    input: TensorLike,
    filters: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return convolutions.conv2d(
        input, filters, strides, padding, data_format=data_format, dilations=dilations, name=name
    )


def conv3d(
    input: TensorLike,
    filters: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return convolutions.conv3d(
        input, filters, strides, padding, data_format=data_format, dilations=dilations, name=name
    )


def conv2d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return transposed.conv2d_transpose(
        input, filters, output_shape, strides, padding, data_format, name, dilations=dilations
    )


def conv3d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return transposed.conv3d_transpose(
        input, filters, output_shape, strides, padding, data_format, name, dilations=dilations
    )


def convolution(
    input: TensorLike,
    filters: TensorLike,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return convolutions.convolution(input, filters, padding, strides, dilations, name, data_format)


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return convolutions.depthwise_conv2d(input, filter, strides, padding, dilations, name, data_format)


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return convolutions.separable_conv2d(
        input, depthwise_filter, pointwise_filter, strides, padding, dilations, name, data_format
    )


def dilation2d(
    input: TensorLike,
    filters: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str,
    dilations: Any,
    name: str | None = None,
) -> Tensor:
    _require_channels_last(data_format)
    return neighbourhoods.dilation2d(input, filters, strides, dilations, padding, name)


def erosion2d(
    value: TensorLike,
    filters: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str,
    dilations: Any,
    name: str | None = None,
) -> Tensor:
    _require_channels_last(data_format)
    return neighbourhoods.erosion2d(value, filters, strides, dilations, padding, name)


def avg_pool2d(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    return pooling.avg_pool(input, ksize, strides, padding, data_format, name or "AvgPool2D")


def pool(
    input: TensorLike,
    window_shape: Any,
    pooling_type: str,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return pooling.pool(input, window_shape, pooling_type, padding, dilations, strides, name, data_format)


def max_pool_with_argmax(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    output_dtype: Any = dtypes.int64,
    include_batch_in_index: bool = False,
    name: str | None = None,
) -> Any:
    return pooling.max_pool_with_argmax(
        input,
        ksize,
        strides,
        padding,
        data_format,
        output_dtype,
        name,
        include_batch_in_index=include_batch_in_index,
    )


def _seeds(seed: int) -> dict[str, Any]:
    """Zero asks for other cells in each run."""
    return {"deterministic": True, **seed_attrs(seed)} if seed else {}


def fractional_avg_pool(
    value: TensorLike,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> pooling.FractionalPool:
    return pooling.fractional_avg_pool(
        value, pooling_ratio, pseudo_random, overlapping, name=name, **_seeds(seed)
    )


def fractional_max_pool(
    value: TensorLike,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> pooling.FractionalPool:
    return pooling.fractional_max_pool(
        value, pooling_ratio, pseudo_random, overlapping, name=name, **_seeds(seed)
    )
