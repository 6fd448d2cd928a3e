"""`tensorflow.python.ops.array_ops`."""

from stillflow.api.array.searching import setdiff1d as listdiff
from stillflow.api.extending.array_helpers import (
    get_positive_axis,
    ones_like_impl,
    rank_internal,
    shape_internal,
    size_internal,
    zeros_like_impl,
)
