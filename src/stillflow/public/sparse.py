"""`tf.sparse`."""

from stillflow.api.math.segments import sparse_segment_mean as segment_mean
from stillflow.api.math.segments import sparse_segment_sqrt_n as segment_sqrt_n
from stillflow.api.math.segments import sparse_segment_sum as segment_sum
from stillflow.api.queues.accumulators import SparseConditionalAccumulator
from stillflow.api.sparse.arithmetic import (
    add,
    matmul,
    maximum,
    minimum,
    reduce_max,
    reduce_max_sparse,
    reduce_sum,
    reduce_sum_sparse,
    softmax,
)
from stillflow.api.sparse.arithmetic import matmul as sparse_dense_matmul
from stillflow.api.sparse.conversion import eye, from_dense, mask, merge, to_dense, to_indicator
from stillflow.api.sparse.layout import (
    concat,
    expand_dims,
    fill_empty_rows,
    reorder,
    reset_shape,
    reshape,
    retain,
    split,
    transpose,
)
from stillflow.api.sparse.layout import slice_ as slice
from stillflow.api.strings.hashing import sparse_cross as cross
from stillflow.api.strings.hashing import sparse_cross_hashed as cross_hashed
from stillflow.graph.sparse_tensor import SparseTensor
from stillflow.graph.sparse_tensor import sparse_placeholder as placeholder
