"""Max and average pooling in one to three dimensions."""

from collections.abc import Callable
from typing import Any, NamedTuple

from stillflow.api.nn import layout
from stillflow.api.nn.atrous import check_unstrided, with_space_to_batch
from stillflow.base import shapes
from stillflow.base.arguments import renamed
from stillflow.base.named import named
from stillflow.graph.convert import convert_to_tensor, is_tensor
from stillflow.graph.emit import emit, raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

_KINDS = {"MAX": "MaxPool", "AVG": "AvgPool"}
_ONE_ROW_NAMES = {"MaxPool": "MaxPool1d", "AvgPool": "AvgPool1D"}


def _pool(
    kind: str,
    count: int,
    x: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None,
    name: str | None,
) -> Tensor:
    """`kind` is the type of the 2-D op, and `count` the number of spatial axes."""
    if count == 1:
        row = layout.OneRow(data_format)
        geometry = row.per_axis(ksize, "ksize"), row.per_axis(strides, "strides"), padding, row.data_format
        with name_scope(name, _ONE_ROW_NAMES[kind], [x]) as scope:
            return row.apply(lambda images: _pool(kind, 2, images, *geometry, scope), x)
    ksize = layout.per_axis(ksize, count, data_format, "ksize")
    if 0 in ksize:
        raise ValueError("ksize cannot be zero.")
    strides = layout.per_axis(strides, count, data_format, "strides")
    op_type = kind if count == 2 else f"{kind}3D"
    return emit(op_type, x, ksize=ksize, strides=strides, padding=padding, data_format=data_format, name=name)


def _spatial_count(x: Any, data_format: str | None) -> int:
    rank = shapes.rank_of(x.shape.plain) if is_tensor(x) else len(getattr(x, "shape", ())) or None
    if rank is None and data_format is None:
        raise ValueError("The input must have a known rank, or data_format must be given.")
    count = (rank or len(data_format or "")) - 2
    layout.checked_format(count, data_format)
    return count


def max_pool(
    value: Any = None,
    ksize: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    return _pool(
        "MaxPool", 2, renamed("input", input, "value", value), ksize, strides, padding, data_format, name
    )


def avg_pool(
    value: Any = None,
    ksize: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    return _pool(
        "AvgPool", 2, renamed("input", input, "value", value), ksize, strides, padding, data_format, name
    )


def max_pool1d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Tensor:
    return _pool("MaxPool", 1, input, ksize, strides, padding, data_format, name)


def avg_pool1d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Tensor:
    return _pool("AvgPool", 1, input, ksize, strides, padding, data_format, name)


def max_pool2d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Tensor:
    return _pool("MaxPool", 2, input, ksize, strides, padding, data_format, name or "MaxPool2d")


def max_pool3d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    return _pool("MaxPool", 3, input, ksize, strides, padding, data_format, name)


def avg_pool3d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    return _pool("AvgPool", 3, input, ksize, strides, padding, data_format, name)


def max_pool_v2(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    return _pool(
        "MaxPool", _spatial_count(input, data_format), input, ksize, strides, padding, data_format, name
    )


def avg_pool_v2(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    return _pool(
        "AvgPool", _spatial_count(input, data_format), input, ksize, strides, padding, data_format, name
    )


def pool(
    input: Any,
    window_shape: Any,
    pooling_type: str,
    padding: str,
    dilation_rate: Any = None,
    strides: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    if pooling_type not in _KINDS:
        raise ValueError(f"pooling_type must be 'MAX' or 'AVG', not {pooling_type!r}")
    count = len(window_shape)
    data_format = layout.checked_format(count, data_format)
    rates = renamed("dilations", dilations, "dilation_rate", dilation_rate)
    rates = layout.spatial_values(rates, count, data_format, "dilation_rate")
    strides = layout.spatial_values(strides, count, data_format, "strides")
    check_unstrided(strides, rates)
    if padding == "SAME" and max(rates) > 1:
        raise ValueError("pooling with SAME padding is not implemented for dilation_rate > 1")
    if any(stride > size for stride, size in zip(strides, window_shape)):
        raise ValueError(f"strides {strides} must not exceed window_shape {list(window_shape)}")
    with name_scope(name, f"{pooling_type.lower()}_pool", [input]) as scope:
        x = convert_to_tensor(input, name="input")
        shapes.with_rank(x.static_shape, count + 2)

        def reduce(images: Tensor, count: int, padding: str) -> Tensor:
            return _pool(
                _KINDS[pooling_type], count, images, window_shape, strides, padding, data_format, scope
            )

        return with_space_to_batch(x, rates, padding, reduce, window_shape, data_format=data_format)


class MaxPoolWithArgmax(NamedTuple):
    output: Any
    argmax: Any


def max_pool_with_argmax(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    Targmax: Any = None,
    name: str | None = None,
    output_dtype: Any = None,
    include_batch_in_index: bool = False,
) -> MaxPoolWithArgmax:
    if data_format != "NHWC":
        raise ValueError("Data formats other than 'NHWC' are not yet supported")
    outputs = raw.MaxPoolWithArgmax(
        input,
        ksize=layout.per_axis(ksize, 2, data_format, "ksize"),
        strides=layout.per_axis(strides, 2, data_format, "strides"),
        padding=padding,
        Targmax=renamed("output_dtype", output_dtype, "Targmax", Targmax),
        include_batch_in_index=include_batch_in_index,
        name=name,
    )
    return MaxPoolWithArgmax(*outputs)


class FractionalPool(NamedTuple):
    output: Any
    row_pooling_sequence: Any
    col_pooling_sequence: Any


def _fractional(op_type: str) -> Callable[..., FractionalPool]:
    def fractional_pool(
        value: Any,
        pooling_ratio: Any,
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
        name: str | None = None,
    ) -> FractionalPool:
        cells = {"pooling_ratio": pooling_ratio, "pseudo_random": pseudo_random, "overlapping": overlapping}
        outputs = emit(
            op_type, value, deterministic=deterministic, seed=seed, seed2=seed2, name=name, **cells
        )
        return FractionalPool(*outputs)

    return fractional_pool


fractional_max_pool = named("fractional_max_pool")(_fractional("FractionalMaxPool"))
fractional_avg_pool = named("fractional_avg_pool")(_fractional("FractionalAvgPool"))
