"""Version 2's functions on sparse tensors and sparse segments."""

from collections.abc import Callable
from typing import Any

from stillflow.api.math import segments
from stillflow.api.sparse import arithmetic, conversion, layout
from stillflow.base import dtypes
from stillflow.graph.naming import name_scope
from stillflow.graph.sparse_tensor import SparseTensor
from stillflow.graph.tensor import Tensor, TensorLike


def add(a: Any, b: Any, threshold: TensorLike = 0) -> Any:
    return arithmetic.add(a, b, threshold)


def concat(
    axis: int, sp_inputs: Any, expand_nonconcat_dims: bool = False, name: str | None = None
) -> SparseTensor:
    return layout.concat(axis, sp_inputs, name, expand_nonconcat_dims)


def split(
    sp_input: Any = None, num_split: int | None = None, axis: TensorLike = None, name: str | None = None
) -> list[SparseTensor]:
    return layout.split(sp_input=sp_input, num_split=num_split, axis=axis, name=name)


def serialize_sparse(sp_input: Any, out_type: Any = dtypes.string, name: str | None = None) -> Tensor:
    return conversion.serialize_sparse(sp_input, name, out_type)


def serialize_many_sparse(sp_input: Any, out_type: Any = dtypes.string, name: str | None = None) -> Tensor:
    return conversion.serialize_many_sparse(sp_input, name, out_type)


def _reduction(
    public_name: str, to_dense: Callable[..., Tensor], to_sparse: Callable[..., SparseTensor]
) -> Callable[..., Any]:
    def reduce(
        sp_input: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        output_is_sparse: bool = False,
        name: str | None = None,
    ) -> Any:
        with name_scope(name, "sparse_reduce", [sp_input]):
            return (to_sparse if output_is_sparse else to_dense)(sp_input, axis, keepdims)

    reduce.__name__ = reduce.__qualname__ = public_name
    return reduce


reduce_max = _reduction("reduce_max", arithmetic.reduce_max, arithmetic.reduce_max_sparse)
reduce_sum = _reduction("reduce_sum", arithmetic.reduce_sum, arithmetic.reduce_sum_sparse)


def _by_segment(first_version: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(
        data: TensorLike,
        indices: TensorLike,
        segment_ids: TensorLike,
        num_segments: TensorLike = None,
        name: str | None = None,
    ) -> Tensor:
        return first_version(data, indices, segment_ids, name, num_segments)

    reduce.__name__ = reduce.__qualname__ = first_version.__name__.removeprefix("sparse_")
    return reduce


segment_mean = _by_segment(segments.sparse_segment_mean)
segment_sqrt_n = _by_segment(segments.sparse_segment_sqrt_n)
segment_sum = _by_segment(segments.sparse_segment_sum)
