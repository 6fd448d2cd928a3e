"""What the matrix ops share: shape rules, access to LAPACK, and the pieces of their gradients."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Dim, Shape
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.array.common import joined


def matrix_parts(shape: Shape) -> tuple[Shape, Dim, Dim]:
    """The batch's shape, and the rows and columns of each matrix."""
    shapes.with_rank_at_least(shape, 2)
    return (None, None, None) if shape is None else (shape[:-2], shape[-2], shape[-1])


def square_parts(shape: Shape) -> tuple[Shape, Dim]:
    batch, rows, columns = matrix_parts(shape)
    return batch, shapes.merge_dims(rows, columns)


def square_shape(s: ShapeQuery) -> Shape:
    batch, size = square_parts(s.shapes[0])
    return joined(batch, (size, size))


def cubic_flops(s: ShapeQuery, output: Any) -> float:
    matrices = s.shapes[0]
    return 2.0 * math.prod(matrices) * max(shape[-1] for shape in s.shapes if shape)


@contextlib.contextmanager
def failing_with(k: Kernel, message: str) -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError:
        k.check(False, message)


def checked(k: Kernel, compute: Callable[[], Array], message: str) -> Array:
    """NumPy reports a matrix that does not suit by raising, and XLA by a result that is not finite."""
    with failing_with(k, message):
        result = compute()
    if k.traced:
        k.check(k.xp.isfinite(result), message)
    return result


def each_matrix(function: Callable[..., np.ndarray], *batches: np.ndarray, like: Any) -> np.ndarray:
    """`function` of the matrices at each place in the batches. The results have the shape `like`."""
    result = np.zeros(like, batches[0].dtype)
    for place in np.ndindex(like[:-2]) if result.size else ():
        result[place] = function(*(batch[place] for batch in batches))
    return result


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
