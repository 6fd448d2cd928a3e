"""The pieces that the matrix ops' gradients are built from."""

from typing import Any

from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def product(a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False) -> Tensor:
    return raw.BatchMatMulV2(a, b, adj_x=adjoint_a, adj_y=adjoint_b)


def adjoint(x: Tensor) -> Tensor:
    if x.static_shape is None:
        rank = raw.Rank(x)
        order = raw.ConcatV2([raw.Range(0, rank - 2, 1), [rank - 1, rank - 2]], 0)
    else:
        order = [*range(len(x.static_shape) - 2), len(x.static_shape) - 1, len(x.static_shape) - 2]
    return (raw.ConjugateTranspose if x.dtype.is_complex else raw.Transpose)(x, order)


def lower_triangle(x: Tensor, diagonal: float = 1) -> Tensor:
    """With the diagonal scaled by `diagonal`."""
    lower = raw.MatrixBandPart(x, -1, 0)
    return lower if diagonal == 1 else raw.MatrixSetDiag(lower, diagonal * raw.MatrixDiagPart(x))


def or_zeros(grad: Any, output: Tensor) -> Tensor:
    return raw.ZerosLike(output) if grad is None else convert_to_tensor(grad)
