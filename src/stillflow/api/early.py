"""Functions and argument orders from before TensorFlow 1.0, where they cannot be taken for today's."""

import functools
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.array import joining, ordering
from stillflow.api.math.products import matmul
from stillflow.api.nn import losses
from stillflow.base.arguments import as_list
from stillflow.graph.convert import convert_to_tensor, is_tensor
from stillflow.graph.emit import emit, raw
from stillflow.graph.inference import VARIABLE_TYPES
from stillflow.graph.keys import GraphKeys
from stillflow.graph.tensor import Tensor


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Integral)


@functools.wraps(joining.concat)
def concat(*args: Any, **kwargs: Any) -> Tensor:
    """Also `concat(concat_dim, values)`."""
    if "concat_dim" in kwargs:
        kwargs["axis"] = kwargs.pop("concat_dim")
    elif args and _is_number(args[0]):
        if "values" in kwargs:
            return joining.concat(axis=args[0], **kwargs)
        elif len(args) > 1 and not _is_number(args[1]):
            values = args[1] if isinstance(args[1], (list, tuple)) else [args[1]]
            args = (values, args[0], *args[2:])
    return joining.concat(*args, **kwargs)


def _early_split(split_dim: Any, num_split: int, value: Any, name: str = "split") -> list[Tensor]:
    return joining.split(value, num_split, split_dim, name=name)


@functools.wraps(joining.split)
def split(*args: Any, **kwargs: Any) -> list[Tensor]:
    """Also `split(split_dim, num_split, value)`."""
    has_third = "value" in kwargs or (len(args) > 2 and not _is_number(args[2]))
    is_early = kwargs.keys() & {"split_dim", "num_split"} or (args and _is_number(args[0]) and has_third)
    return _early_split(*args, **kwargs) if is_early else joining.split(*args, **kwargs)


def reverse(tensor: Any, axis: Any = None, name: str | None = None, *, dims: Any = None) -> Tensor:
    """Also with a flag for each axis."""
    axis = dims if axis is None else axis
    listed = as_list(axis)
    if listed and all(isinstance(x, (bool, np.bool_)) or (is_tensor(x) and x.dtype.is_bool) for x in listed):
        return raw.Reverse(tensor, axis, name=name)
    return ordering.reverse(tensor, axis, name)


def _is_learned(value: Any) -> bool:
    """Whether floats that are computed from a variable decide `value`."""
    pending, seen = [convert_to_tensor(value)] if is_tensor(value) else [], set()
    while pending:
        if (x := pending.pop()).op.type in VARIABLE_TYPES:
            return True
        if x not in seen and not x.dtype.is_integer and x.op.type not in ("OnesLike", "ZerosLike"):
            seen.add(x)
            pending += x.op.inputs
    return False


def _with_logits_first(loss: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Also `loss(logits, labels)`, if only the first comes from variables. Else it refuses, as 1.15 does."""

    @functools.wraps(loss)
    def in_either_order(*args: Any, **kwargs: Any) -> Tensor:
        if "targets" in kwargs:
            kwargs["labels"] = kwargs.pop("targets")
        given = {**dict(zip(("logits", "labels"), args)), **kwargs}
        is_complete = len(given) == len(args) + len(kwargs) and "labels" in given
        if args and is_complete and _is_learned(args[0]) and not _is_learned(given["labels"]):
            return loss(**given)
        return loss(*args, **kwargs)

    return in_either_order


softmax_cross_entropy_with_logits = _with_logits_first(losses.softmax_cross_entropy_with_logits)
sigmoid_cross_entropy_with_logits = _with_logits_first(losses.sigmoid_cross_entropy_with_logits)
sparse_softmax_cross_entropy_with_logits = _with_logits_first(losses.sparse_softmax_cross_entropy_with_logits)


def select(condition: Any, t: Any, e: Any, name: str | None = None) -> Tensor:
    return raw.Select(condition, t, e, name=name)


def batch_matmul(x: Any, y: Any, adj_x: bool = False, adj_y: bool = False, name: str | None = None) -> Tensor:
    return matmul(x, y, adjoint_a=adj_x, adjoint_b=adj_y, name=name)


def _summary(op_type: str, inputs: list[Any], collections: Any, name: str | None, **attrs: Any) -> Tensor:
    """These take their tag as it is, where `tf.summary` makes one from a name."""
    summary = emit(op_type, *inputs, name=name, **attrs)
    summary.graph.add_to_collections([GraphKeys.SUMMARIES] if collections is None else collections, summary)
    return summary


def scalar_summary(tags: Any, values: Any, collections: Any = None, name: str | None = None) -> Tensor:
    return _summary("ScalarSummary", [tags, values], collections, name)


def histogram_summary(tag: Any, values: Any, collections: Any = None, name: str | None = None) -> Tensor:
    return _summary("HistogramSummary", [tag, values], collections, name)


def image_summary(
    tag: Any, tensor: Any, max_images: int = 3, collections: Any = None, name: str | None = None
) -> Tensor:
    return _summary("ImageSummary", [tag, tensor], collections, name, max_images=max_images)


def audio_summary(
    tag: Any,
    tensor: Any,
    sample_rate: Any,
    max_outputs: int = 3,
    collections: Any = None,
    name: str | None = None,
) -> Tensor:
    return _summary("AudioSummaryV2", [tag, tensor, sample_rate], collections, name, max_outputs=max_outputs)
