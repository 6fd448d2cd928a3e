"""The math functions in the `tensorflow` namespace."""

from stillflow.api.linalg.factors import cholesky, qr, svd
from stillflow.api.linalg.factors import det as matrix_determinant
from stillflow.api.linalg.factors import eigh as self_adjoint_eig
from stillflow.api.linalg.factors import eigvalsh as self_adjoint_eigvals
from stillflow.api.linalg.functions import sqrtm as matrix_square_root
from stillflow.api.linalg.solving import cholesky_solve
from stillflow.api.linalg.solving import inv as matrix_inverse
from stillflow.api.linalg.solving import lstsq as matrix_solve_ls
from stillflow.api.linalg.solving import solve as matrix_solve
from stillflow.api.linalg.solving import triangular_solve as matrix_triangular_solve
from stillflow.api.math.arithmetic import (
    accumulate_n,
    add,
    add_n,
    atan2,
    div,
    div_no_nan,
    divide,
    floor_div,
    floordiv,
    floormod,
    maximum,
    minimum,
    multiply,
    realdiv,
    scalar_mul,
    squared_difference,
    subtract,
    truediv,
    truncatediv,
    truncatemod,
)
from stillflow.api.math.arithmetic import floormod as mod
from stillflow.api.math.arithmetic import pow_ as pow
from stillflow.api.math.casts import (
    cast,
    saturate_cast,
    to_bfloat16,
    to_complex64,
    to_complex128,
    to_double,
    to_float,
    to_int32,
    to_int64,
)
from stillflow.api.math.clipping import (
    clip_by_average_norm,
    clip_by_global_norm,
    clip_by_norm,
    clip_by_value,
    global_norm,
)
from stillflow.api.math.complex_numbers import angle, conj, imag, real
from stillflow.api.math.complex_numbers import complex_ as complex
from stillflow.api.math.counting import (
    bincount,
    confusion_matrix,
    histogram_fixed_width,
    histogram_fixed_width_bins,
)
from stillflow.api.math.einsum import einsum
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
from stillflow.api.math.norm import norm
from stillflow.api.math.numerics import (
    add_check_numerics_ops,
    check_numerics,
    is_non_decreasing,
    is_strictly_increasing,
    verify_tensor_all_finite,
)
from stillflow.api.math.products import cross, matmul, sparse_matmul, trace
from stillflow.api.math.quantization import (
    dequantize,
    fake_quant_with_min_max_args,
    fake_quant_with_min_max_args_gradient,
    fake_quant_with_min_max_vars,
    fake_quant_with_min_max_vars_gradient,
    fake_quant_with_min_max_vars_per_channel,
    fake_quant_with_min_max_vars_per_channel_gradient,
    quantize,
    quantize_v2,
)
from stillflow.api.math.reductions import (
    arg_max,
    arg_min,
    argmax,
    argmin,
    count_nonzero,
    cumprod,
    cumsum,
    reduce_all,
    reduce_any,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
)
from stillflow.api.math.segments import (
    segment_max,
    segment_mean,
    segment_min,
    segment_prod,
    segment_sum,
    sparse_segment_mean,
    sparse_segment_sqrt_n,
    sparse_segment_sum,
    unsorted_segment_max,
    unsorted_segment_mean,
    unsorted_segment_min,
    unsorted_segment_prod,
    unsorted_segment_sqrt_n,
    unsorted_segment_sum,
)
from stillflow.api.math.sequences import linspace
from stillflow.api.math.sequences import linspace as lin_space
from stillflow.api.math.sequences import range_ as range
from stillflow.api.math.special import (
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
from stillflow.api.math.tensordot import tensordot
