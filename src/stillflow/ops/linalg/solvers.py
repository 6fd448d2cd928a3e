"""Inverses, determinants, triangular factors and the solutions of linear systems."""

from typing import Any

import numpy as np

from stillflow.base import denormals, shapes
from stillflow.base.shapes import Shape
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.array.common import joined
from stillflow.ops.linalg.gradient_parts import adjoint, lower_triangle, or_zeros, product
from stillflow.ops.linalg.lapack import check_pivots, checked, each_matrix
from stillflow.ops.linalg.matrix_shapes import cubic_flops, matrix_parts, square_parts, square_shape
from stillflow.ops.math.rows import conjugate
from stillflow.ops.nn.numerics import widened

SINGULAR = "Input matrix is not invertible."
_INDEFINITE = (
    "Cholesky decomposition was not successful. The input might not be valid: it is not positive definite."
)


def _operand(k: Kernel, matrix: Array) -> Array:
    return widened(matrix.conj().mT if k.attrs["adjoint"] else matrix)


def _factor(k: Kernel, x: Array) -> Array:
    options = {"symmetrize_input": False} if k.traced else {}
    return checked(k, lambda: k.xp.linalg.cholesky(widened(x), **options), _INDEFINITE)


kernel("Cholesky", "BatchCholesky", shape=square_shape, flops=cubic_flops)(_factor)


@gradient("Cholesky", "BatchCholesky")
def _cholesky_gradient(op: Operation, grad: Any) -> Tensor:
    factor = op.outputs[0]
    inner = lower_triangle(product(factor, grad, adjoint_a=True), diagonal=0.5)
    half_solved = adjoint(raw.MatrixTriangularSolve(factor, inner, adjoint=True))
    result = raw.MatrixTriangularSolve(factor, half_solved, adjoint=True)
    return 0.5 * (result + adjoint(result))


@kernel("CholeskyGrad", "BatchCholeskyGrad", shape=square_shape, host=True)
def _cholesky_backward(k: Kernel, factor: np.ndarray, grad: np.ndarray) -> np.ndarray:
    inverse = checked(k, lambda: np.linalg.inv(np.tril(factor)), SINGULAR)
    inner = np.tril(np.tril(factor).mT @ np.tril(grad)) * (1 - np.eye(factor.shape[-1]) / 2)
    result = inverse.mT @ inner @ inverse
    return (result + result.mT) / 2


@kernel("MatrixInverse", "BatchMatrixInverse", shape=square_shape, flops=cubic_flops)
def _inverse(k: Kernel, x: Array) -> Array:
    message = "Input is not invertible."
    k.check(x == x, f"{message} It holds NaN.")
    matrix = _operand(k, x)
    inverse = checked(k, lambda: k.xp.linalg.inv(matrix), message)
    check_pivots(k, matrix, inverse, np.ones((1, 1)), message)
    return inverse


@gradient("MatrixInverse", "BatchMatrixInverse")
def _inverse_gradient(op: Operation, grad: Any) -> Tensor:
    result = -product(op.outputs[0], product(grad, op.outputs[0], adjoint_b=True), adjoint_a=True)
    return adjoint(result) if op.attrs["adjoint"] else result


def _solution_shape(s: ShapeQuery) -> Shape:
    batch, rows, columns = matrix_parts(s.shapes[0])
    other_batch, other_rows, count = matrix_parts(s.shapes[1])
    rows = shapes.merge_dims(rows, other_rows)
    size = columns if s.op.type.endswith("Ls") else shapes.merge_dims(rows, columns)
    return joined(shapes.merge(batch, other_batch), (size, count))


@kernel("MatrixSolve", "BatchMatrixSolve", shape=_solution_shape, flops=cubic_flops)
def _solve(k: Kernel, matrix: Array, rhs: Array) -> Array:
    k.check(matrix == matrix, f"{SINGULAR} It holds NaN.")
    matrix, rhs = _operand(k, matrix), widened(rhs)
    solution = checked(k, lambda: k.xp.linalg.solve(matrix, rhs), SINGULAR)
    check_pivots(k, matrix, solution, rhs, SINGULAR)
    return solution


@kernel("MatrixTriangularSolve", "BatchMatrixTriangularSolve", shape=_solution_shape, flops=cubic_flops)
def _triangular_solve(k: Kernel, matrix: Array, rhs: Array) -> Array:
    k.check(matrix.diagonal(0, -2, -1) != 0, f"{SINGULAR} Its diagonal holds a zero.")
    matrix, rhs, lower = _operand(k, matrix), widened(rhs), k.attrs["lower"] != k.attrs["adjoint"]
    if k.traced:
        return k.lax.linalg.triangular_solve(matrix, rhs, left_side=True, lower=lower)
    if matrix.ndim == 2:
        return denormals.scipy("linalg").solve_triangular(matrix, rhs, lower=lower, check_finite=False)
    # SciPy would loop over the batch in Python. On an upper triangle, LU is plain back substitution.
    step = -1 if lower else 1
    return np.linalg.solve(np.triu(matrix[..., ::step, ::step]), rhs[..., ::step, :])[..., ::step, :]


@gradient("MatrixSolve", "BatchMatrixSolve", "MatrixTriangularSolve", "BatchMatrixTriangularSolve")
def _solve_gradient(op: Operation, grad: Any) -> list[Tensor]:
    matrix, solution, flipped = op.inputs[0], op.outputs[0], op.attrs["adjoint"]
    lower = op.attrs.get("lower")
    if lower is None:
        for_rhs = raw.MatrixSolve(matrix, grad, adjoint=not flipped)
    else:
        for_rhs = raw.MatrixTriangularSolve(matrix, grad, lower=lower, adjoint=not flipped)
    left, right = (solution, for_rhs) if flipped else (for_rhs, solution)
    for_matrix = -product(left, right, adjoint_b=True)
    if lower is not None:
        for_matrix = raw.MatrixBandPart(for_matrix, -int(lower), -int(not lower))
    return [for_matrix, for_rhs]


@kernel("MatrixSolveLs", "BatchMatrixSolveLs", shape=_solution_shape, host=True)
def _least_squares(k: Kernel, matrix: np.ndarray, rhs: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    k.check(penalty >= 0, "l2_regularizer must be >= 0.")
    matrix, rhs = widened(matrix), widened(rhs)
    if not k.attrs["fast"]:
        return np.linalg.pinv(matrix, min(matrix.shape[-2:]) * np.finfo(matrix.dtype).eps) @ rhs
    is_tall, flipped = matrix.shape[-2] >= matrix.shape[-1], matrix.conj().mT
    gram = flipped @ matrix if is_tall else matrix @ flipped
    gram = gram + penalty * np.eye(gram.shape[-1])
    _factor(k, gram)
    return np.linalg.solve(gram, flipped @ rhs) if is_tall else flipped @ np.linalg.solve(gram, rhs)


def _batch_shape(s: ShapeQuery) -> Shape:
    return square_parts(s.shapes[0])[0]


@kernel("MatrixDeterminant", "BatchMatrixDeterminant", shape=_batch_shape, flops=cubic_flops)
def _determinant(k: Kernel, x: Array) -> Array:
    return k.xp.linalg.det(widened(x))


@kernel("LogMatrixDeterminant", shape=_batch_shape, flops=cubic_flops)
def _log_determinant(k: Kernel, x: Array) -> list[Array]:
    return list(k.xp.linalg.slogdet(widened(x)))


def _times_inverse(op: Operation, scale: Tensor) -> Tensor:
    return raw.ExpandDims(raw.ExpandDims(scale, -1), -1) * raw.MatrixInverse(op.inputs[0], adjoint=True)


@gradient("MatrixDeterminant", "BatchMatrixDeterminant")
def _determinant_gradient(op: Operation, grad: Any) -> Tensor:
    return _times_inverse(op, conjugate(op.outputs[0]) * grad)


@gradient("LogMatrixDeterminant")
def _log_determinant_gradient(op: Operation, for_sign: Any, grad: Any) -> Tensor:
    return _times_inverse(op, or_zeros(grad, op.outputs[1]))


def _lu_shapes(s: ShapeQuery) -> list[Shape]:
    matrices = square_shape(s)
    return [matrices, matrices and matrices[:-1]]


@kernel("Lu", shape=_lu_shapes, host=True)
def _lu(k: Kernel, x: np.ndarray) -> list[np.ndarray]:
    def factors_and_order(matrix: np.ndarray) -> np.ndarray:
        order, lower, upper = denormals.scipy("linalg").lu(matrix, p_indices=True, check_finite=False)
        return np.vstack([np.tril(lower, -1) + upper, np.argsort(order)])

    size = x.shape[-1]
    both = each_matrix(factors_and_order, widened(x), like=(*x.shape[:-2], size + 1, size))
    k.check(both.diagonal(0, -2, -1) != 0, "Input is not invertible.")
    return [both[..., :size, :], both[..., size, :].real]
