"""`tf.math`."""

from stillflow.api.array.ordering import invert_permutation
from stillflow.api.later import xlog1py
from stillflow.api.math.arithmetic import (
    accumulate_n,
    add,
    add_n,
    atan2,
    divide,
    floordiv,
    floormod,
    maximum,
    minimum,
    multiply,
    multiply_no_nan,
    nextafter,
    polyval,
    reciprocal_no_nan,
    scalar_mul,
    squared_difference,
    subtract,
    truediv,
    xdivy,
    xlogy,
)
from stillflow.api.math.arithmetic import div_no_nan as divide_no_nan
from stillflow.api.math.arithmetic import floormod as mod
from stillflow.api.math.arithmetic import pow_ as pow
from stillflow.api.math.complex_numbers import angle, conj, imag, real
from stillflow.api.math.counting import bincount, confusion_matrix
from stillflow.api.math.elementwise import abs_ as abs
from stillflow.api.math.elementwise import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atanh,
    ceil,
    cos,
    cosh,
    exp,
    expm1,
    floor,
    is_finite,
    is_inf,
    is_nan,
    log,
    log1p,
    log_sigmoid,
    negative,
    reciprocal,
    rint,
    rsqrt,
    sigmoid,
    sign,
    sin,
    sinh,
    sqrt,
    square,
    tan,
    tanh,
)
from stillflow.api.math.elementwise import round_ as round
from stillflow.api.math.logic import (
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
)
from stillflow.api.math.numerics import is_non_decreasing, is_strictly_increasing
from stillflow.api.math.reductions import (
    argmax,
    argmin,
    count_nonzero,
    cumprod,
    cumsum,
    cumulative_logsumexp,
    reduce_all,
    reduce_any,
    reduce_euclidean_norm,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_std,
    reduce_sum,
    reduce_variance,
)
from stillflow.api.math.segments import (
    segment_max,
    segment_mean,
    segment_min,
    segment_prod,
    segment_sum,
    unsorted_segment_max,
    unsorted_segment_mean,
    unsorted_segment_min,
    unsorted_segment_prod,
    unsorted_segment_sqrt_n,
    unsorted_segment_sum,
)
from stillflow.api.math.special import (
    bessel_i0,
    bessel_i0e,
    bessel_i1,
    bessel_i1e,
    betainc,
    digamma,
    erf,
    erfc,
    igamma,
    igammac,
    lbeta,
    lgamma,
    polygamma,
    zeta,
)
from stillflow.api.nn.activations import log_softmax, softmax, softplus, softsign
from stillflow.api.nn.normalization import l2_normalize, zero_fraction
from stillflow.api.nn.ranking import in_top_k, top_k
