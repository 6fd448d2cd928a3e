"""Makes triangular and banded matrices from vectors."""

import math
from typing import Any

from stillflow.api.array.diagonals import (
    matrix_band_part,
    matrix_diag,
    matrix_diag_part,
    matrix_set_diag,
)
from stillflow.api.array.joining import concat
from stillflow.base import dtypes, shapes
from stillflow.graph.basics import cast, shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def triangle_side(count: int) -> int:
    side = (math.isqrt(8 * count + 1) - 1) // 2
    if side * (side + 1) != 2 * count:
        raise ValueError(f"A vector of {count} elements does not fill a triangular matrix.")
    return side


def fill_triangular(x: Any, upper: bool = False, name: str | None = None) -> Tensor:
    """In 1.15's order, a spiral: the vector and most of it again, backwards, make up the square."""
    with name_scope(name, "fill_triangular", [x]):
        x = convert_to_tensor(x, name="x")
        side: Any = shapes.dim_at(x.static_shape, -1)
        if side is None:
            side = cast(raw.Sqrt(2 * cast(shape_of(x)[-1], dtypes.float64)), dtypes.int32)
        else:
            side = triangle_side(side)
        head, tail = (x, x[..., side:]) if upper else (x[..., side:], x)
        square = raw.Reshape(concat([head, tail[..., ::-1]], -1), concat([shape_of(x)[:-1], [side, side]], 0))
        return matrix_band_part(square, 0, -1) if upper else matrix_band_part(square, -1, 0)


def fill_triangular_inverse(x: Any, upper: bool = False, name: str | None = None) -> Tensor:
    with name_scope(name, "fill_triangular_inverse", [x]):
        x = convert_to_tensor(x, name="x")
        side = shape_of(x)[-1]
        count = side * (side + 1) // 2
        # Filling with the numbers from 1 tells where each element went.
        numbers = raw.Reshape(fill_triangular(raw.Range(1, count + 1, 1), upper), [-1])
        places = raw.UnsortedSegmentMax(raw.Range(0, side * side, 1), numbers - 1, count)
        flat = raw.Reshape(x, concat([shape_of(x)[:-2], [side * side]], 0))
        return raw.GatherV2(flat, places, -1)


def matrix_diag_transform(matrix: Any, transform: Any = None, name: str | None = None) -> Tensor:
    with name_scope(name, "matrix_diag_transform", [matrix]):
        matrix = convert_to_tensor(matrix, name="matrix")
        return matrix if transform is None else matrix_set_diag(matrix, transform(matrix_diag_part(matrix)))


def tridiag(below: Any = None, diag: Any = None, above: Any = None, name: str | None = None) -> Tensor:
    def bordered(band: Any) -> Tensor:
        band = convert_to_tensor(band)
        edge = raw.ZerosLike(raw.Sum(band, -1, keep_dims=True))
        return matrix_diag(concat([edge, band, edge], -1))

    with name_scope(name, "tridiag", [below, diag, above]):
        parts = [] if diag is None else [matrix_diag(diag)]
        if below is not None:
            parts.append(bordered(below)[..., :-1, 1:])
        if above is not None:
            parts.append(bordered(above)[..., 1:, :-1])
        if not parts:
            raise ValueError("Must specify at least one of `below`, `diag`, `above`.")
        return sum(parts[1:], parts[0])
