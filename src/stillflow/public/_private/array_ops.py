"""`tensorflow.python.ops.array_ops`."""

from stillflow.api.extending.array_helpers import (
    get_positive_axis,
    listdiff,
    ones_like_impl,
    rank_internal,
    shape_internal,
    size_internal,
    zeros_like_impl,
)
