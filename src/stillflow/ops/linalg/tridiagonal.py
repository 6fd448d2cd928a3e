"""Products with, and systems of, matrices given by three diagonals: above, on and below the main one."""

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
from stillflow.ops.linalg.gradient_parts import adjoint
from stillflow.ops.linalg.lapack import each_matrix, failing_with
from stillflow.ops.linalg.matrix_shapes import matrix_parts
from stillflow.ops.math.rows import conjugate


def _like_right_side(s: ShapeQuery) -> Shape:
    *diagonals, rhs = s.shapes
    batch, size, _ = matrix_parts(rhs)
    for shape in diagonals:
        shapes.merge(shape, joined(batch, (3 // len(diagonals), size)))
    return rhs


@kernel("TridiagonalMatMul", shape=_like_right_side)
def _multiply(k: Kernel, above: Array, main: Array, below: Array, rhs: Array) -> Array:
    edge = k.xp.zeros_like(rhs[..., :1, :])
    from_next = k.xp.concatenate([above.mT[..., :-1, :] * rhs[..., 1:, :], edge], -2)
    from_previous = k.xp.concatenate([edge, below.mT[..., 1:, :] * rhs[..., :-1, :]], -2)
    return from_next + main.mT * rhs + from_previous


@kernel("TridiagonalSolve", shape=_like_right_side, host=True)
def _solve(k: Kernel, diagonals: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    def solve(rows: np.ndarray, right: np.ndarray) -> np.ndarray:
        bands = [np.roll(rows[0], 1), rows[1], np.roll(rows[2], -1)]
        return denormals.scipy("linalg").solve_banded((1, 1), bands, right, check_finite=False)

    with failing_with(k, "The matrix is not invertible."):
        return each_matrix(solve, diagonals, rhs, like=rhs.shape)


def _shifted(x: Tensor, by: int) -> Tensor:
    """`x` moved by one place along its last axis, with zeros coming in."""
    edge = raw.ZerosLike(x[..., :1])
    return raw.ConcatV2([edge, x[..., :-1]] if by > 0 else [x[..., 1:], edge], -1)


def _adjoint_diagonals(above: Tensor, main: Tensor, below: Tensor) -> list[Tensor]:
    return [conjugate(x) for x in (_shifted(below, -1), main, _shifted(above, 1))]


def _diagonals_of_outer(left: Tensor, right: Tensor) -> list[Tensor]:
    """The three diagonals of `left` times the adjoint of `right`."""
    left, right = conjugate(adjoint(left)), adjoint(right)
    return [raw.Sum(left * x, -2, keep_dims=True) for x in (_shifted(right, -1), right, _shifted(right, 1))]


@gradient("TridiagonalMatMul")
def _multiply_gradient(op: Operation, grad: Any) -> list[Tensor]:
    for_rhs = raw.TridiagonalMatMul(*_adjoint_diagonals(*op.inputs[:3]), grad)
    return [*_diagonals_of_outer(grad, op.inputs[3]), for_rhs]


@gradient("TridiagonalSolve")
def _solve_gradient(op: Operation, grad: Any) -> list[Tensor]:
    flipped = _adjoint_diagonals(*raw.Split(-2, op.inputs[0], num_split=3))
    for_rhs = raw.TridiagonalSolve(raw.ConcatV2(flipped, -2), grad)
    return [-raw.ConcatV2(_diagonals_of_outer(for_rhs, op.outputs[0]), -2), for_rhs]
