"""`tensorflow.python.ops.linalg.linear_operator_util`, with the product that it had until 1.14."""

from stillflow.api.linalg.broadcasting import (
    broadcast_matrix_batch_dims,
    cholesky_solve_with_broadcast,
    matrix_solve_with_broadcast,
    matrix_triangular_solve_with_broadcast,
)
from stillflow.api.math.products import matmul as matmul_with_broadcast
