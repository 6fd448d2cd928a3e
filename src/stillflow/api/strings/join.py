"""Joining strings."""

from typing import Any

from stillflow.base import dtypes
from stillflow.base.arguments import as_list, renamed
from stillflow.graph.basics import rank_of, shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def string_join(inputs: Any, separator: str = "", name: str | None = None) -> Tensor:
    return raw.StringJoin(inputs, separator=separator, name=name)


def reduce_join(
    inputs: Any,
    axis: Any = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: Any = None,
    keepdims: bool | None = None,
) -> Tensor:
    keep = bool(renamed("keepdims", keepdims, "keep_dims", keep_dims))
    axis = renamed("axis", axis, "reduction_indices", reduction_indices)
    with name_scope(None, "ReduceJoin", [inputs, axis]):
        inputs = convert_to_tensor(inputs)
        if axis is None:
            axis = raw.Range(rank_of(inputs) - 1, -1, -1)
        return raw.ReduceJoin(inputs, axis, keep_dims=keep, separator=separator, name=name)


def unsorted_segment_join(
    inputs: Any, segment_ids: Any, num_segments: Any, separator: str = "", name: str | None = None
) -> Tensor:
    return raw.UnsortedSegmentJoin(inputs, segment_ids, num_segments, separator=separator, name=name)


def ngrams(
    data: Any,
    ngram_width: Any,
    separator: str = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Tensor:
    """Runs of neighbours along the last axis, joined."""
    widths = as_list(ngram_width)
    if min(widths) < 1 or (padding_width is not None and padding_width < 1):
        raise ValueError(
            f"Widths must be greater than 0, but are {widths} and {padding_width} for the padding."
        )
    if pad_values is None and padding_width is not None:
        raise ValueError("pad_values must be provided if padding_width is set.")
    left, right = pad_values if isinstance(pad_values, (list, tuple)) else [pad_values or ""] * 2
    with name_scope(name, "StringNGrams", [data]):
        data = convert_to_tensor(data, dtypes.string, "data")
        found, _ = raw.StringNGrams(
            *flat_rows(data),
            separator=separator,
            ngram_widths=widths,
            left_pad=left,
            right_pad=right,
            pad_width=0 if pad_values is None else padding_width or -1,
            preserve_short_sequences=preserve_short_sequences,
        )
        return raw.Reshape(found, raw.ConcatV2([shape_of(data)[:-1], [-1]], 0))


def flat_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    """The elements of `x` as a vector, and the bounds in it of the rows along the last axis."""
    if not x.static_shape:
        raise ValueError(f"The input's rank must be known, and at least 1, but its shape is {x.shape}.")
    shape = shape_of(x)
    return raw.Reshape(x, [-1]), raw.Range(0, raw.Prod(shape[:-1], 0) + 1, 1) * shape[-1]
