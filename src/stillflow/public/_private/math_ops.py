"""`tensorflow.python.ops.math_ops`."""

from stillflow.api.extending.array_helpers import reduced_shape
from stillflow.api.math.counting import bincount
from stillflow.api.math.reductions import (
    reduce_all,
    reduce_any,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
)
