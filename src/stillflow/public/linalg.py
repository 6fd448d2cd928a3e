"""`tf.linalg`."""

from stillflow.api.array.diagonals import diag as tensor_diag
from stillflow.api.array.diagonals import diag_part as tensor_diag_part
from stillflow.api.array.diagonals import eye
from stillflow.api.array.diagonals import matrix_band_part as band_part
from stillflow.api.array.diagonals import matrix_diag as diag
from stillflow.api.array.diagonals import matrix_diag_part as diag_part
from stillflow.api.array.diagonals import matrix_set_diag as set_diag
from stillflow.api.array.ordering import matrix_transpose
from stillflow.api.array.ordering import matrix_transpose as transpose
from stillflow.api.linalg.diagonal import (
    LinearOperatorDiag,
    LinearOperatorIdentity,
    LinearOperatorScaledIdentity,
)
from stillflow.api.linalg.factors import adjoint, cholesky, det, eigh, eigvalsh, logdet, lu, qr, slogdet, svd
from stillflow.api.linalg.functions import expm, logm, sqrtm
from stillflow.api.linalg.operator import (
    LinearOperator,
    LinearOperatorAdjoint,
    LinearOperatorComposition,
    LinearOperatorInversion,
    LinearOperatorLowerTriangular,
)
from stillflow.api.linalg.solving import (
    cholesky_solve,
    inv,
    lstsq,
    matrix_rank,
    pinv,
    solve,
    triangular_solve,
    tridiagonal_matmul,
    tridiagonal_solve,
)
from stillflow.api.linalg.structured import (
    LinearOperatorBlockDiag,
    LinearOperatorCirculant,
    LinearOperatorCirculant2D,
    LinearOperatorCirculant3D,
    LinearOperatorFullMatrix,
    LinearOperatorHouseholder,
    LinearOperatorKronecker,
    LinearOperatorToeplitz,
    LinearOperatorZeros,
)
from stillflow.api.linalg.sums import LinearOperatorLowRankUpdate
from stillflow.api.math.clipping import global_norm
from stillflow.api.math.einsum import einsum
from stillflow.api.math.norm import norm, normalize
from stillflow.api.math.products import cross, matmul, matvec, trace
from stillflow.api.math.tensordot import tensordot
from stillflow.api.nn.normalization import l2_normalize
