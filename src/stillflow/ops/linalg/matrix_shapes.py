"""The shape and cost rules that the matrix ops share."""

import math
from typing import Any

from stillflow.base import shapes
from stillflow.base.shapes import Dim, Shape
from stillflow.graph.shape_query import ShapeQuery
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
