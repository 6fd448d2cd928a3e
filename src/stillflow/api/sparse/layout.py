"""Moving and choosing the elements of sparse tensors."""

from typing import Any

import numpy as np

from stillflow.api.array.joining import concat as concat_dense
from stillflow.api.assertions import assert_equal, assert_less_equal
from stillflow.api.grouping import with_dependencies
from stillflow.base import dtypes, shapes
from stillflow.base.arguments import renamed
from stillflow.base.named import named
from stillflow.graph.basics import cast, size_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_value
from stillflow.graph.naming import name_scope
from stillflow.graph.sparse_tensor import SparseTensor, as_sparse_tensor, is_sparse
from stillflow.graph.tensor import Tensor
from stillflow.ops.sparse.layout import completed_shape


def _sizes(value: Any) -> Tensor:
    return cast(convert_to_tensor(value, dtype_hint=dtypes.int64), dtypes.int64)


def _known_sizes(x: SparseTensor) -> list[int] | None:
    return x.shape.as_list() if x.shape.is_fully_defined() else None


@named("sparse_reorder")
def reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    x = as_sparse_tensor(sp_input)
    indices, values = raw.SparseReorder(*x.components(), name=name)
    return SparseTensor(indices, values, raw.Identity(x.dense_shape))


@named("sparse_reshape")
def reshape(sp_input: Any, shape: Any, name: str | None = None) -> SparseTensor:
    x, shape = as_sparse_tensor(sp_input), _sizes(shape)
    with name_scope(name, "SparseReshape", [x]) as scope:
        indices, sizes = raw.SparseReshape(x.indices, x.dense_shape, shape, name=scope)
        if (known := _known_sizes(x)) is not None and (wanted := constant_value(shape)) is not None:
            sizes = completed_shape(known, wanted.tolist())
        return SparseTensor(indices, raw.Identity(x.values), sizes)


@named("sparse_expand_dims")
def expand_dims(sp_input: Any, axis: Any = None, name: str | None = None) -> SparseTensor:
    x = as_sparse_tensor(sp_input)
    with name_scope(name, "expand_dims", [x]):
        place = cast(convert_to_tensor(-1 if axis is None else axis), dtypes.int32)
        place %= size_of(x.dense_shape) + 1
        columns = [x.indices[:, :place], raw.ZerosLike(x.indices[:, :1]), x.indices[:, place:]]
        sizes = concat_dense([x.dense_shape[:place], [1], x.dense_shape[place:]], 0)
        return SparseTensor(concat_dense(columns, 1), x.values, sizes)


@named("sparse_transpose")
def transpose(sp_input: Any, perm: Any = None, name: str | None = None) -> SparseTensor:
    x = as_sparse_tensor(sp_input)
    with name_scope(name, "SparseTranspose", [x]):
        perm = raw.Range(size_of(x.dense_shape) - 1, -1, -1) if perm is None else convert_to_tensor(perm)
        indices, sizes = raw.GatherV2(x.indices, perm, 1), raw.GatherV2(x.dense_shape, perm, 0)
        return reorder(SparseTensor(indices, x.values, sizes))


@named("sparse_concat")
def concat(
    axis: Any,
    sp_inputs: Any,
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: Any = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    axis = renamed("axis", axis, "concat_dim", concat_dim)
    if is_sparse(sp_inputs) or not isinstance(sp_inputs, (list, tuple)):
        raise TypeError("Inputs must be a list or tuple.")
    members = [as_sparse_tensor(x) for x in sp_inputs]
    if len(members) == 1:
        return members[0]
    indices, values, sizes = map(list, zip(*(x.components() for x in members)))
    if expand_nonconcat_dim or expand_nonconcat_dims:
        largest, rank = raw.Max(raw.Pack(sizes), 0), size_of(sizes[0])
        sizes = [raw.Select(raw.Equal(raw.Range(0, rank, 1), axis % rank), own, largest) for own in sizes]
    *parts, total = raw.SparseConcat(indices, values, sizes, concat_dim=axis, name=name)
    known: list[Any] = [constant_value(own) for own in sizes]
    if all(own is not None and (own >= 0).all() for own in known):
        total = np.max(known, axis=0)
        total[shapes.normalize_axis(axis, len(total))] = sum(own[axis] for own in known)
    return SparseTensor(parts[0], parts[1], total)


@named("sparse_split")
def split(
    keyword_required: Any = None,
    sp_input: Any = None,
    num_split: int | None = None,
    axis: Any = None,
    name: str | None = None,
    split_dim: Any = None,
) -> list[SparseTensor]:
    if keyword_required is not None:
        # Before 1.0 the arguments were positional: (split_dim, num_split, sp_input).
        if not is_sparse(num_split):
            raise ValueError("Keyword arguments are required for this function.")
        axis, num_split, sp_input = keyword_required, sp_input, num_split
    axis = renamed("axis", axis, "split_dim", split_dim)
    for what, given in {"sp_input": sp_input, "num_split": num_split, "axis": axis}.items():
        if given is None:
            raise ValueError(f"{what} is required")
    parts = raw.SparseSplit(axis, *as_sparse_tensor(sp_input).components(), num_split=num_split, name=name)
    return [SparseTensor(*piece) for piece in zip(*parts)]


@named("sparse_slice")
def slice_(sp_input: Any, start: Any, size: Any, name: str | None = None) -> SparseTensor:
    x = as_sparse_tensor(sp_input)
    with name_scope(name, "SparseSlice", [x]) as scope:
        return SparseTensor(*raw.SparseSlice(*x.components(), _sizes(start), _sizes(size), name=scope))


@named("sparse_retain")
def retain(sp_input: Any, to_retain: Any) -> SparseTensor:
    x, to_retain = as_sparse_tensor(sp_input), convert_to_tensor(to_retain)
    shapes.merge(x.values.static_shape, shapes.with_rank(to_retain.static_shape, 1))
    kept = raw.Reshape(raw.Where(to_retain), [-1])
    indices, values = raw.GatherV2(x.indices, kept, 0), raw.GatherV2(x.values, kept, 0)
    return SparseTensor(indices, values, raw.Identity(x.dense_shape))


@named("sparse_reset_shape")
def reset_shape(sp_input: Any, new_shape: Any = None) -> SparseTensor:
    """Without `new_shape`, the smallest that holds the elements."""
    x = as_sparse_tensor(sp_input)
    if new_shape is None:
        return SparseTensor(x.indices, x.values, raw.Maximum(raw.Max(x.indices, 0), -1) + 1)
    sizes, too_small = _sizes(new_shape), "Requested new_shape should have dimension sizes >= sp_input.shape."
    shapes.merge(x.dense_shape.static_shape, shapes.with_rank(sizes.static_shape, 1))
    if (known := _known_sizes(x)) is None or (wanted := constant_value(sizes)) is None:
        same_rank = assert_equal(size_of(x.dense_shape), size_of(sizes))
        sizes = with_dependencies(
            [same_rank, assert_less_equal(x.dense_shape, sizes, message=too_small)], sizes
        )
    elif (wanted < known).any():
        raise ValueError(f"{too_small} Found {wanted.tolist()} for the shape {known}.")
    return SparseTensor(x.indices, x.values, sizes)


@named("sparse_fill_empty_rows")
def fill_empty_rows(sp_input: Any, default_value: Any, name: str | None = None) -> tuple[Any, Tensor]:
    x = as_sparse_tensor(sp_input)
    with name_scope(name, "SparseFillEmptyRows", [x]):
        default = convert_to_tensor(default_value, x.dtype)
        indices, values, was_empty, _ = raw.SparseFillEmptyRows(*x.components(), default)
        return SparseTensor(indices, values, x.dense_shape), was_empty
