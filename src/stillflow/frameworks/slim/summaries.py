"""Summaries that are named after what they summarize: those of `tf.contrib.layers`, then `slim.summaries`."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from stillflow.api.default_graph import add_to_collection, get_collection
from stillflow.api.math.casts import cast
from stillflow.api.math.reductions import reduce_mean
from stillflow.api.nn.normalization import zero_fraction
from stillflow.api.summary import nodes
from stillflow.base import dtypes
from stillflow.graph.emit import raw
from stillflow.graph.keys import GraphKeys
from stillflow.graph.tensor import Tensor


def summarize_tensor(tensor: Any, tag: str | None = None) -> Tensor | None:
    if not (tensor.dtype.is_floating or tensor.dtype.is_integer):
        return None
    summarize = nodes.scalar if tensor.shape.ndims == 0 else nodes.histogram
    return summarize(tag or f"{tensor.op.name}_summary", tensor)


def summarize_activation(op: Tensor) -> Tensor:
    """A histogram, and for a rectifier the share of its units that are saturated."""
    name, kind = op.op.name, op.op.type
    if kind in ("Relu", "Softplus", "Relu6"):
        nodes.scalar(f"{name}/zeros", reduce_mean(cast(op.op.inputs[0] < 0, dtypes.float32)))
    if kind == "Relu6":
        nodes.scalar(f"{name}/sixes", reduce_mean(cast(op.op.inputs[0] > 6, dtypes.float32)))
    return nodes.histogram(f"{name}/activation", op)


def summarize_tensors(tensors: Iterable[Any], summarizer: Any = summarize_tensor) -> list[Any]:
    return [summarizer(tensor) for tensor in tensors]


def summarize_collection(
    collection: str, name_filter: str | None = None, summarizer: Any = summarize_tensor
) -> list[Any]:
    chosen = [
        x for x in get_collection(collection) if name_filter is None or re.match(name_filter, x.op.name)
    ]
    return summarize_tensors(chosen, summarizer)


summarize_variables = functools.partial(summarize_collection, GraphKeys.GLOBAL_VARIABLES)
summarize_weights = functools.partial(summarize_collection, GraphKeys.WEIGHTS)
summarize_biases = functools.partial(summarize_collection, GraphKeys.BIASES)


def summarize_activations(
    name_filter: str | None = None, summarizer: Any = summarize_activation
) -> list[Any]:
    return summarize_collection(GraphKeys.ACTIVATIONS, name_filter, summarizer)


def _tag(tensor: Any, name: str | None, prefix: str | None, suffix: str | None = None) -> str:
    return "/".join(filter(None, (prefix, name or tensor.op.name, suffix)))


def _add(summarize: Callable[..., Tensor], tag: str, tensor: Any, print_summary: bool) -> Tensor:
    summary = summarize(tag, tensor, collections=[])
    if print_summary:
        summary = raw.Print(summary, [tensor], message=tag)
    add_to_collection(GraphKeys.SUMMARIES, summary)
    return summary


def add_histogram_summary(tensor: Any, name: str | None = None, prefix: str | None = None) -> Tensor:
    return nodes.histogram(_tag(tensor, name, prefix), tensor)


def add_image_summary(
    tensor: Any, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    return _add(nodes.image, _tag(tensor, name, prefix), tensor, print_summary)


def add_scalar_summary(
    tensor: Any, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    return _add(nodes.scalar, _tag(tensor, name, prefix), tensor, print_summary)


def add_zero_fraction_summary(
    tensor: Any, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    tag = _tag(tensor, name, prefix, "Fraction_of_Zero_Values")
    return _add(nodes.scalar, tag, zero_fraction(tensor), print_summary)


def add_histogram_summaries(tensors: Iterable[Any], prefix: str | None = None) -> list[Tensor]:
    return [add_histogram_summary(tensor, prefix=prefix) for tensor in tensors]


def add_image_summaries(tensors: Iterable[Any], prefix: str | None = None) -> list[Tensor]:
    return [add_image_summary(tensor, prefix=prefix) for tensor in tensors]


def add_scalar_summaries(
    tensors: Iterable[Any], prefix: str | None = None, print_summary: bool = False
) -> list[Tensor]:
    return [add_scalar_summary(tensor, None, prefix, print_summary) for tensor in tensors]


def add_zero_fraction_summaries(tensors: Iterable[Any], prefix: str | None = None) -> list[Tensor]:
    return [add_zero_fraction_summary(tensor, prefix=prefix) for tensor in tensors]
