"""The array functions of the `tensorflow` namespace."""

from stillflow.api.array.blocks import (
    batch_to_space,
    batch_to_space_nd,
    depth_to_space,
    required_space_to_batch_paddings,
    space_to_batch,
    space_to_batch_nd,
    space_to_depth,
)
from stillflow.api.array.creation import fill, one_hot, ones, ones_like, zeros, zeros_like
from stillflow.api.array.diagonals import (
    diag,
    diag_part,
    eye,
    matrix_band_part,
    matrix_diag,
    matrix_diag_part,
    matrix_set_diag,
)
from stillflow.api.array.gather import (
    batch_gather,
    gather,
    gather_nd,
    scatter_nd,
    tensor_scatter_add,
    tensor_scatter_sub,
    tensor_scatter_update,
)
from stillflow.api.array.gather import tensor_scatter_add as tensor_scatter_nd_add
from stillflow.api.array.gather import tensor_scatter_sub as tensor_scatter_nd_sub
from stillflow.api.array.gather import tensor_scatter_update as tensor_scatter_nd_update
from stillflow.api.array.joining import (
    dynamic_partition,
    dynamic_stitch,
    parallel_stack,
    stack,
    unstack,
)
from stillflow.api.array.masks import boolean_mask, sequence_mask
from stillflow.api.array.ordering import (
    invert_permutation,
    matrix_transpose,
    reverse_sequence,
    roll,
    transpose,
)
from stillflow.api.array.ordering import reverse as reverse_v2
from stillflow.api.array.padding import pad
from stillflow.api.array.searching import (
    argsort,
    searchsorted,
    setdiff1d,
    sort,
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
from stillflow.api.array.slicing import newaxis, slice, strided_slice
from stillflow.api.array.tiling import meshgrid, repeat, tile
from stillflow.api.early import concat, reverse, split
from stillflow.api.nn.neighbourhoods import extract_image_patches, extract_volume_patches
from stillflow.frameworks.recurrent.ctc import edit_distance
