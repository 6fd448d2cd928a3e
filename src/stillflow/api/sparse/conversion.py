"""Sparse tensors to and from dense ones, and their serialized form."""

from typing import Any

from stillflow.api.array.creation import ones, zeros, zeros_like
from stillflow.api.array.searching import setdiff1d
from stillflow.api.sparse.layout import reorder
from stillflow.base import dtypes
from stillflow.base.named import named
from stillflow.graph.basics import cast, shape_of
from stillflow.graph.composite import IndexedSlices
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.sparse_tensor import SparseTensor, as_sparse_tensor, is_sparse
from stillflow.graph.tensor import Tensor


def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    return raw.SparseToDense(
        sparse_indices,
        output_shape,
        sparse_values,
        default_value,
        validate_indices=validate_indices,
        name=name,
    )


@named("sparse_tensor_to_dense")
def to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    x = as_sparse_tensor(sp_input)
    default = zeros([], x.dtype) if default_value is None else default_value
    return sparse_to_dense(x.indices, x.dense_shape, x.values, default, validate_indices, name)


def from_dense(tensor: Any, name: str | None = None) -> SparseTensor:
    with name_scope(name, "dense_to_sparse", [tensor]):
        tensor = convert_to_tensor(tensor)
        indices = raw.Where(raw.NotEqual(tensor, zeros_like(tensor)))
        return SparseTensor(indices, raw.GatherNd(tensor, indices), shape_of(tensor, dtypes.int64))


@named("sparse_eye")
def eye(num_rows: Any, num_columns: Any = None, dtype: Any = dtypes.float32, name: str | None = None) -> Any:
    with name_scope(name, "eye", [num_rows, num_columns]):
        rows = cast(convert_to_tensor(num_rows), dtypes.int64)
        columns = rows if num_columns is None else cast(convert_to_tensor(num_columns), dtypes.int64)
        length = raw.Minimum(rows, columns)
        places = raw.Range(0 * length, length, 1)
        return SparseTensor(raw.Pack([places, places], axis=1), ones([length], dtype), [rows, columns])


@named("sparse_merge")
def merge(
    sp_ids: Any, sp_values: Any, vocab_size: Any, name: str | None = None, already_sorted: bool = False
) -> SparseTensor:
    """`sp_values`, with the last axis replaced by one axis for each of `sp_ids`, whose values index it."""
    ids = [as_sparse_tensor(x) for x in ([sp_ids] if is_sparse(sp_ids) else sp_ids)]
    sizes = [vocab_size] if is_sparse(sp_ids) else list(vocab_size)
    if len(ids) != len(sizes):
        raise ValueError("sp_ids and vocab_size have to have equal lengths.")
    values = as_sparse_tensor(sp_values).values
    with name_scope(name, "SparseMerge", [*ids, values]):
        columns = [raw.ExpandDims(cast(x.values, dtypes.int64), 1) for x in ids]
        widths = [[cast(convert_to_tensor(size), dtypes.int64)] for size in sizes]
        indices = raw.ConcatV2([ids[0].indices[:, :-1], *columns], 1)
        merged = SparseTensor(indices, values, raw.ConcatV2([ids[0].dense_shape[:-1], *widths], 0))
        return merged if already_sorted else reorder(merged)


@named("sparse_to_indicator")
def to_indicator(sp_input: Any, vocab_size: Any, name: str | None = None) -> Tensor:
    ids = as_sparse_tensor(sp_input)
    with name_scope(name, "SparseToIndicator", [ids]) as scope:
        marks = ids.with_values(raw.Fill(shape_of(ids.values), True))
        return to_dense(merge(ids, marks, vocab_size, already_sorted=True), False, False, scope)


@named("sparse_mask")
def mask(a: IndexedSlices, mask_indices: Any, name: str | None = None) -> IndexedSlices:
    with name_scope(name, "sparse_mask", [a, mask_indices]) as scope:
        indices, kept = setdiff1d(a.indices, mask_indices)
        return IndexedSlices(raw.GatherV2(a.values, kept, 0, name=scope), indices, a.dense_shape)


def serialize_sparse(sp_input: Any, name: str | None = None, out_type: Any = dtypes.string) -> Tensor:
    return raw.SerializeSparse(*as_sparse_tensor(sp_input).components(), out_type=out_type, name=name)


def serialize_many_sparse(sp_input: Any, name: str | None = None, out_type: Any = dtypes.string) -> Tensor:
    return raw.SerializeManySparse(*as_sparse_tensor(sp_input).components(), out_type=out_type, name=name)


def with_rank(parts: tuple[Tensor, Tensor, Tensor], rank: int | None) -> SparseTensor:
    indices, values, sizes = parts
    indices.set_shape([None, rank])
    sizes.set_shape([rank])
    return SparseTensor(indices, values, sizes)


def deserialize_sparse(serialized_sparse: Any, dtype: Any, rank: Any = None, name: str | None = None) -> Any:
    return with_rank(raw.DeserializeSparse(serialized_sparse, dtype=dtype, name=name), rank)


def deserialize_many_sparse(
    serialized_sparse: Any, dtype: Any, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    return with_rank(raw.DeserializeManySparse(serialized_sparse, dtype=dtype, name=name), rank)
