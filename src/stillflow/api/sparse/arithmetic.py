"""Sums, products and reductions of sparse tensors."""

from collections.abc import Callable
from typing import Any

from stillflow.base import shapes
from stillflow.base.arguments import renamed
from stillflow.base.named import named
from stillflow.graph.basics import size_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import emit, raw
from stillflow.graph.naming import name_scope
from stillflow.graph.sparse_tensor import SparseTensor, as_sparse_tensor, is_sparse
from stillflow.graph.tensor import Tensor


@named("sparse_add")
def add(a: Any, b: Any, threshold: Any = None, thresh: Any = None) -> Any:
    threshold = renamed("threshold", threshold, "thresh", thresh)
    if not is_sparse(a) and not is_sparse(b):
        raise TypeError("At least one input should be SparseTensor; do you mean to use tf.add()?")
    if not (is_sparse(a) and is_sparse(b)):
        sparse, dense = (a, b) if is_sparse(a) else (b, a)
        return raw.SparseTensorDenseAdd(*as_sparse_tensor(sparse).components(), dense)
    a, b = as_sparse_tensor(a), as_sparse_tensor(b)
    known = shapes.merge(a.shape.plain, b.shape.plain)
    threshold = convert_to_tensor(0 if threshold is None else threshold, a.dtype.real_dtype, "thresh")
    indices, values, sizes = raw.SparseAdd(*a.components(), *b.components(), threshold)
    return SparseTensor(indices, values, known if shapes.is_known(known) else sizes)


def _extreme(op_type: str, a: Any, b: Any, name: str | None) -> SparseTensor:
    a, b = as_sparse_tensor(a), as_sparse_tensor(b)
    indices, values = emit(op_type, *a.components(), *b.components(), name=name)
    return SparseTensor(indices, values, a.dense_shape)


@named("sparse_maximum")
def maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    return _extreme("SparseSparseMaximum", sp_a, sp_b, name)


@named("sparse_minimum")
def minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    return _extreme("SparseSparseMinimum", sp_a, sp_b, name)


@named("sparse_tensor_dense_matmul")
def matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    a = as_sparse_tensor(sp_a)
    with name_scope(name, "SparseTensorDenseMatMul", [a, b]):
        b = convert_to_tensor(b, name="b")
        return raw.SparseTensorDenseMatMul(*a.components(), b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)


@named("sparse_softmax")
def softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    x = as_sparse_tensor(sp_input)
    with name_scope(name, "SparseSoftmax", [x]):
        return x.with_values(raw.SparseSoftmax(*x.components()))


def _reduction(op_type: str) -> Callable[..., Any]:
    def reduce(
        sp_input: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        reduction_axes: Any = None,
        keep_dims: bool | None = None,
    ) -> Any:
        x, axis = as_sparse_tensor(sp_input), renamed("axis", axis, "reduction_axes", reduction_axes)
        axis = raw.Range(0, size_of(x.dense_shape), 1) if axis is None else axis
        keepdims = bool(renamed("keepdims", keepdims, "keep_dims", keep_dims))
        result = emit(op_type, *x.components(), axis, keep_dims=keepdims)
        return SparseTensor(*result) if isinstance(result, tuple) else result

    return reduce


reduce_sum = named("sparse_reduce_sum")(_reduction("SparseReduceSum"))
reduce_sum_sparse = named("sparse_reduce_sum_sparse")(_reduction("SparseReduceSumSparse"))
reduce_max = named("sparse_reduce_max")(_reduction("SparseReduceMax"))
reduce_max_sparse = named("sparse_reduce_max_sparse")(_reduction("SparseReduceMaxSparse"))
