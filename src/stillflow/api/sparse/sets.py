"""`tf.sets`: each set lies along the last axis of a dense or sparse tensor."""

from typing import Any

from stillflow.base.named import named
from stillflow.graph.emit import emit, raw
from stillflow.graph.sparse_tensor import (
    SparseTensor,
    as_sparse_tensor,
    convert_to_tensor_or_sparse_tensor,
    is_sparse,
)
from stillflow.graph.tensor import Tensor

_SWAPPED = {"a-b": "b-a", "b-a": "a-b"}


def _combine(a: Any, b: Any, operation: str, validate_indices: bool) -> SparseTensor:
    if is_sparse(a) and not is_sparse(b):
        a, b, operation = b, a, _SWAPPED.get(operation, operation)
    operands = [convert_to_tensor_or_sparse_tensor(x, name=name) for x, name in ((a, "a"), (b, "b"))]
    op_type = "To".join("Sparse" if is_sparse(x) else "Dense" for x in operands) + "SetOperation"
    inputs = [part for x in operands for part in (x.components() if is_sparse(x) else [x])]
    return SparseTensor(*emit(op_type, *inputs, set_operation=operation, validate_indices=validate_indices))


@named("set_intersection")
def intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    return _combine(a, b, "intersection", validate_indices)


@named("set_union")
def union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    return _combine(a, b, "union", validate_indices)


@named("set_difference")
def difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    return _combine(a, b, "a-b" if aminusb else "b-a", validate_indices)


@named("set_size")
def size(a: Any, validate_indices: bool = True) -> Tensor:
    return raw.SetSize(*as_sparse_tensor(a).components(), validate_indices=validate_indices)
