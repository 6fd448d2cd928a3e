"""Solvers whose two arguments may have different batch shapes."""

from collections.abc import Iterable

from stillflow.api.linalg import solving
from stillflow.api.linalg.operator import with_same_batch
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor, TensorLike


def broadcast_matrix_batch_dims(
    batch_matrices: Iterable[TensorLike], name: str | None = None
) -> list[Tensor]:
    with name_scope(name, "broadcast_matrix_batch_dims"):
        return with_same_batch(*map(convert_to_tensor, batch_matrices))


def _alike(matrix: TensorLike, rhs: TensorLike) -> list[Tensor]:
    matrix = convert_to_tensor(matrix, name="matrix")
    return with_same_batch(matrix, convert_to_tensor(rhs, matrix.dtype, "rhs"))


def cholesky_solve_with_broadcast(chol: TensorLike, rhs: TensorLike, name: str | None = None) -> Tensor:
    chol, rhs = _alike(chol, rhs)
    return solving.cholesky_solve(chol, rhs, name)


def matrix_solve_with_broadcast(
    matrix: TensorLike, rhs: TensorLike, adjoint: bool = False, name: str | None = None
) -> Tensor:
    matrix, rhs = _alike(matrix, rhs)
    return solving.solve(matrix, rhs, adjoint, name)


def matrix_triangular_solve_with_broadcast(
    matrix: TensorLike, rhs: TensorLike, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    matrix, rhs = _alike(matrix, rhs)
    return solving.triangular_solve(matrix, rhs, lower, adjoint, name)
