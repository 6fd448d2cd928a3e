"""Transformations that gather elements under keys."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.api.array.gather import gather
from stillflow.api.control_flow.actions import Assert
from stillflow.api.data import arguments
from stillflow.api.data.dataset import Dataset, DatasetSpec, Function, dataset_function, derive
from stillflow.api.data.functions import ElementFunction, with_settled_state
from stillflow.api.data.transformations import Transformation
from stillflow.api.grouping import with_dependencies
from stillflow.api.queues.bucketing import bucket_of
from stillflow.api.structure.specs import TensorSpec
from stillflow.base import dtypes, nest
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.convert import constant, convert_to_tensor
from stillflow.graph.tensor import Tensor

_KEY = TensorSpec((), dtypes.int64)


class Reducer(NamedTuple):
    init_func: Function
    reduce_func: Function
    finalize_func: Function


def _integer_function(function: Function, caller: str, structure: Any) -> ElementFunction:
    def converted(*element: Any) -> Tensor:
        return convert_to_tensor(function(*element), dtypes.int64)

    return ElementFunction(converted, caller, structure).require_scalar(dtypes.int64)


def _grouped(op_type: str, dataset: Dataset, structure: Any, **traced: ElementFunction) -> Dataset:
    functions = {name: each.function for name, each in traced.items()}
    return derive(
        op_type, dataset, *(each.captured for each in traced.values()), structure=structure, **functions
    )


def group_by_window(
    key_func: Function,
    reduce_func: Function,
    window_size: Any = None,
    window_size_func: Function | None = None,
) -> Transformation:
    if (window_size is None) == (window_size_func is None):
        raise ValueError("Must pass either window_size or window_size_func.")

    def apply(dataset: Dataset) -> Dataset:
        caller, element = "group_by_window", dataset.element_spec
        key = _integer_function(key_func, caller, element)
        reduce, structure = dataset_function(reduce_func, caller, (_KEY, DatasetSpec(element)))
        size = _integer_function(window_size_func or (lambda key: window_size), caller, _KEY)
        return _grouped(
            "GroupByWindowDataset",
            dataset,
            structure,
            key_func=key,
            reduce_func=reduce,
            window_size_func=size,
        )

    return apply


def group_by_reducer(key_func: Function, reducer: Reducer) -> Transformation:
    def apply(dataset: Dataset) -> Dataset:
        caller, element = "group_by_reducer", dataset.element_spec
        key, start = (
            _integer_function(key_func, caller, element),
            ElementFunction(reducer.init_func, caller, _KEY),
        )
        step, state = with_settled_state(reducer.reduce_func, caller, start.structure, element)
        finish = ElementFunction(reducer.finalize_func, caller, state)
        functions = {"key_func": key, "init_func": start, "reduce_func": step, "finalize_func": finish}
        return _grouped("GroupByReducerDataset", dataset, finish.structure, **functions)

    return apply


def reduce_dataset(dataset: Dataset, reducer: Reducer) -> Any:
    state = dataset.reduce(reducer.init_func(np.int64(0)), reducer.reduce_func)
    return reducer.finalize_func(*state) if type(state) is tuple else reducer.finalize_func(state)


def _longest_in(bucket: Tensor, boundaries: Sequence[int]) -> Tensor:
    complaint = "When pad_to_bucket_boundary=True, elements must have length < max(bucket_boundaries)."
    bucket = with_dependencies([Assert(bucket < len(boundaries), [complaint])], bucket)
    return gather(constant(boundaries, dtypes.int64), bucket) - 1


def bucket_by_sequence_length(
    element_length_func: Function,
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: Any = False,
) -> Transformation:
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError("len(bucket_batch_sizes) must equal len(bucket_boundaries) + 1")

    def size_of(bucket: Tensor) -> Tensor:
        return gather(constant(bucket_batch_sizes, dtypes.int64), bucket)

    def batch(bucket: Tensor, window: Dataset) -> Dataset:
        if no_padding:
            return window.batch(size_of(bucket), drop_remainder)
        unknown = _longest_in(bucket, bucket_boundaries) if pad_to_bucket_boundary else None
        structure = window.element_spec
        given = arguments.flatten_like(
            structure, window.output_shapes if padded_shapes is None else padded_shapes
        )
        sizes = [
            [unknown if size is None else size for size in TensorShape(shape).as_list()] for shape in given
        ]
        return window.padded_batch(
            size_of(bucket), nest.pack_sequence_as(structure, sizes), padding_values, drop_remainder
        )

    def key(*element: Any) -> Tensor:
        return bucket_of(element_length_func(*element), bucket_boundaries)

    return group_by_window(key, batch, window_size_func=size_of)
