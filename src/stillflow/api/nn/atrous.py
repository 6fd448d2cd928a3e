"""Dilating any windowed operation by moving interleaved positions into the batch."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.api.array.blocks import required_space_to_batch_paddings
from stillflow.api.array.joining import concat, stack
from stillflow.api.array.shape import shape
from stillflow.api.nn import layout
from stillflow.base import shapes
from stillflow.graph.convert import constant, convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_elements, constant_value
from stillflow.graph.tensor import Tensor


def check_unstrided(strides: Sequence[int], rates: Sequence[int]) -> None:
    if max(strides) > 1 and max(rates) > 1:
        raise ValueError("strides > 1 not supported in conjunction with dilation_rate > 1")


def base_paddings(padding: str, filter_shape: Any, rates: Any, count: int) -> Tensor | None:
    """What the padding comes to for the dilated filter."""
    if padding == "VALID":
        return None
    if padding != "SAME":
        raise ValueError(f"Invalid padding method {padding!r}")
    if filter_shape is None:
        raise ValueError("filter_shape must be specified for SAME padding")
    filter_shape = convert_to_tensor(filter_shape, name="filter_shape")
    known: Any = (constant_elements(filter_shape) or [None])[:count]
    sizes = filter_shape[:count] if None in known else np.array(known, np.int32)
    extra = (sizes - 1) * rates
    before = extra // 2
    if isinstance(extra, np.ndarray):
        return constant(np.stack([before, extra - before], axis=1), name="stack")
    return stack([before, extra - before], axis=1)


def _over_leading_axes(values: Any, axes: Sequence[int], fill: Any) -> Any:
    """`values` has a row for each of `axes`. Gives a row to every axis from 1 to the last of them."""
    known = constant_value(values)
    parts, used = [], 0
    for is_spatial, run in itertools.groupby(range(1, axes[-1] + 1), axes.__contains__):
        count = len(list(run))
        if is_spatial:
            parts.append((values if known is None else known)[used : used + count])
            used += count
        else:
            parts.append(np.array([fill] * count, values.dtype.numpy))
    return concat(parts, 0) if known is None else np.concatenate(parts)


def _lengths(x: Tensor, axes: Sequence[int]) -> Any:
    known = [shapes.dim_at(x.static_shape, axis) for axis in axes]
    if None not in known:
        return known
    sizes = shape(x)
    return stack([sizes[axis] for axis in axes])


def with_space_to_batch(
    input: Any,
    dilation_rate: Any,
    padding: str,
    op: Callable[[Tensor, int, str], Tensor],
    filter_shape: Any = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    x = convert_to_tensor(input, name="input")
    block = convert_to_tensor(dilation_rate, "int32", name="dilation_rate")
    (count,) = shapes.with_rank(block.static_shape, 1)
    if count is None:
        raise ValueError("dilation_rate must have a known shape")
    axes = layout.spatial_axes(count, data_format) if spatial_dims is None else list(spatial_dims)
    if len(axes) != count or axes != sorted(set(axes)) or axes[0] < 1:
        raise ValueError(f"spatial_dims must be {count} increasing positive integers, but got {axes}")
    shapes.with_rank_at_least(x.static_shape, axes[-1] + 1)
    rates = constant_value(block)
    if rates is not None and rates.min() < 1:
        raise ValueError(f"dilation_rate must be positive, but got {rates.tolist()}")
    if rates is not None and rates.max() == 1:
        return op(x, count, padding)
    base = base_paddings(padding, filter_shape, block if rates is None else rates, count)
    paddings, crops = required_space_to_batch_paddings(_lengths(x, axes), block, base)
    paddings, crops = (_over_leading_axes(pairs, axes, [0, 0]) for pairs in (paddings, crops))
    block_shape = _over_leading_axes(block, axes, 1)
    inner = op(raw.SpaceToBatchND(x, block_shape, paddings), count, "VALID")
    result = raw.BatchToSpaceND(inner, block_shape, crops)
    if layout.is_channels_first(data_format) and result.static_shape is not None:
        # Crops that are only known at run time hide the number of channels.
        result.set_shape([None, shapes.dim_at(inner.static_shape, 1), *result.static_shape[2:]])
    return result
