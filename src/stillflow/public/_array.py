"""The array functions of the `tensorflow` namespace."""

from stillflow.api.array.creation import fill, one_hot, ones, ones_like, zeros, zeros_like
from stillflow.api.array.gather import batch_gather, gather
from stillflow.api.array.joining import (
    concat,
    dynamic_partition,
    dynamic_stitch,
    parallel_stack,
    split,
    stack,
    unstack,
)
from stillflow.api.array.ordering import (
    invert_permutation,
    matrix_transpose,
    reverse,
    reverse_sequence,
    roll,
    transpose,
)
from stillflow.api.array.ordering import reverse as reverse_v2
from stillflow.api.array.searching import (
    setdiff1d,
    unique,
    unique_with_counts,
    unravel_index,
    where,
    where_v2,
)
from stillflow.api.array.shape import (
    bitcast,
    broadcast_dynamic_shape,
    broadcast_static_shape,
    broadcast_to,
    ensure_shape,
    expand_dims,
    rank,
    reshape,
    shape,
    shape_n,
    size,
    squeeze,
)
from stillflow.api.array.slicing import boolean_mask, newaxis, slice, strided_slice
from stillflow.api.array.tiling import tile
