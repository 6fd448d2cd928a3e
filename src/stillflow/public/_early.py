"""Names that TensorFlow 1.0 dropped."""

from stillflow.api.array.diagonals import matrix_band_part as batch_matrix_band_part
from stillflow.api.array.diagonals import matrix_diag as batch_matrix_diag
from stillflow.api.array.diagonals import matrix_diag_part as batch_matrix_diag_part
from stillflow.api.array.diagonals import matrix_set_diag as batch_matrix_set_diag
from stillflow.api.array.joining import concat as concat_v2
from stillflow.api.array.joining import split as split_v
from stillflow.api.array.joining import stack as pack
from stillflow.api.array.joining import unstack as unpack
from stillflow.api.array.ordering import matrix_transpose as batch_matrix_transpose
from stillflow.api.array.searching import setdiff1d as list_diff
from stillflow.api.array.searching import setdiff1d as listdiff
from stillflow.api.early import (
    audio_summary,
    batch_matmul,
    histogram_summary,
    image_summary,
    scalar_summary,
    select,
)
from stillflow.api.linalg.factors import cholesky as batch_cholesky
from stillflow.api.linalg.factors import det as batch_matrix_determinant
from stillflow.api.linalg.factors import eigh as batch_self_adjoint_eig
from stillflow.api.linalg.factors import eigvalsh as batch_self_adjoint_eigvals
from stillflow.api.linalg.factors import svd as batch_svd
from stillflow.api.linalg.solving import cholesky_solve as batch_cholesky_solve
from stillflow.api.linalg.solving import inv as batch_matrix_inverse
from stillflow.api.linalg.solving import lstsq as batch_matrix_solve_ls
from stillflow.api.linalg.solving import solve as batch_matrix_solve
from stillflow.api.linalg.solving import triangular_solve as batch_matrix_triangular_solve
from stillflow.api.math.arithmetic import multiply as mul
from stillflow.api.math.arithmetic import subtract as sub
from stillflow.api.math.elementwise import abs_ as complex_abs
from stillflow.api.math.elementwise import negative as neg
from stillflow.api.math.elementwise import reciprocal as inv
from stillflow.api.summary.nodes import merge as merge_summary
from stillflow.api.summary.nodes import merge_all as merge_all_summaries
