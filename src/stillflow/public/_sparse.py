from stillflow.api.sparse.arithmetic import add as sparse_add
from stillflow.api.sparse.arithmetic import matmul as sparse_tensor_dense_matmul
from stillflow.api.sparse.arithmetic import maximum as sparse_maximum
from stillflow.api.sparse.arithmetic import minimum as sparse_minimum
from stillflow.api.sparse.arithmetic import reduce_max as sparse_reduce_max
from stillflow.api.sparse.arithmetic import reduce_max_sparse as sparse_reduce_max_sparse
from stillflow.api.sparse.arithmetic import reduce_sum as sparse_reduce_sum
from stillflow.api.sparse.arithmetic import reduce_sum_sparse as sparse_reduce_sum_sparse
from stillflow.api.sparse.arithmetic import softmax as sparse_softmax
from stillflow.api.sparse.conversion import (
    deserialize_many_sparse,
    serialize_many_sparse,
    serialize_sparse,
    sparse_to_dense,
)
from stillflow.api.sparse.conversion import mask as sparse_mask
from stillflow.api.sparse.conversion import merge as sparse_merge
from stillflow.api.sparse.conversion import to_dense as sparse_tensor_to_dense
from stillflow.api.sparse.conversion import to_indicator as sparse_to_indicator
from stillflow.api.sparse.layout import concat as sparse_concat
from stillflow.api.sparse.layout import fill_empty_rows as sparse_fill_empty_rows
from stillflow.api.sparse.layout import reorder as sparse_reorder
from stillflow.api.sparse.layout import reset_shape as sparse_reset_shape
from stillflow.api.sparse.layout import reshape as sparse_reshape
from stillflow.api.sparse.layout import retain as sparse_retain
from stillflow.api.sparse.layout import slice_ as sparse_slice
from stillflow.api.sparse.layout import split as sparse_split
from stillflow.api.sparse.layout import transpose as sparse_transpose
from stillflow.graph.sparse_tensor import (
    SparseTensor,
    SparseTensorValue,
    convert_to_tensor_or_sparse_tensor,
    sparse_placeholder,
)
