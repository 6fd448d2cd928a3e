"""Diagonals and bands of matrices. The ops without V2, and their older Batch names, take the main one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Dim, Shape
from stillflow.graph.basics import value_dtype, zeros_like
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.array.common import blank, joined, scalar_input

_MAIN = range(1)


@kernel("Diag", shape=lambda s: joined(shapes.with_rank_at_least(s.shapes[0], 1), s.shapes[0]))
def _diag(k: Kernel, x: Array) -> Array:
    return k.xp.diag(x.ravel()).reshape(x.shape * 2)


def _diag_part_shape(s: ShapeQuery) -> Shape:
    if (shape := s.shapes[0]) is None:
        return None
    if not shape or len(shape) % 2:
        raise ValueError(f"Input must have even and non-zero rank, input rank is {len(shape)}")
    return shapes.merge(shape[: len(shape) // 2], shape[len(shape) // 2 :])


@kernel("DiagPart", shape=_diag_part_shape)
def _diag_part(k: Kernel, x: Array) -> Array:
    shape = x.shape[: x.ndim // 2]
    return x.reshape((math.prod(shape),) * 2).diagonal().reshape(shape)


gradient("Diag")(lambda op, grad: raw.DiagPart(grad))
gradient("DiagPart")(lambda op, grad: raw.Diag(grad))


def _band(limits: np.ndarray) -> range:
    """The offsets of the diagonals that an input `k` names, highest first as they are stored."""
    if limits.ndim > 1 or not 1 <= limits.size <= 2 or limits.flat[0] > limits.flat[-1]:
        raise ValueError(f"k must be an offset, or the lowest and highest offsets, but is {limits.tolist()}")
    return range(limits.flat[-1], limits.flat[0] - 1, -1)


def _band_input(s: ShapeQuery, index: int) -> range | None:
    if index >= len(s.shapes):
        return _MAIN
    limits = s.value(index)
    return None if limits is None else _band(limits)


def _stored_shape(shape: Sequence[Dim], band: range) -> tuple[Any, ...]:
    """The shape of the diagonals of matrices of this shape."""
    *batch, rows, columns = shape
    longest = None
    if rows is not None and columns is not None:
        if band != _MAIN and (band[-1] <= -rows or band[0] >= columns):
            raise ValueError(
                f"The diagonals {band[-1]} to {band[0]} are not all in a {rows}x{columns} matrix"
            )
        longest = min(rows + min(band[0], 0), columns - max(band[-1], 0))
    return (*batch, len(band), longest) if len(band) > 1 else (*batch, longest)


def _places(shape: Sequence[int], band: range) -> tuple[np.ndarray, ...]:
    """Each stored element's row and column, and whether it is in the matrix or only padding."""
    offsets, steps = np.array(band)[:, None], np.arange(_stored_shape(shape, band)[-1])
    rows, columns = steps + np.maximum(-offsets, 0), steps + np.maximum(offsets, 0)
    return rows.ravel(), columns.ravel(), ((rows < shape[-2]) & (columns < shape[-1])).ravel()


def _with_diagonals(k: Kernel, x: Array, diagonals: Array, band: range) -> Array:
    if not x.size:
        return x
    rows, columns, inside = _places(x.shape, band)
    values = diagonals.reshape(*x.shape[:-2], -1)
    values = values if inside.all() else values[..., np.flatnonzero(inside)]
    return k.scatter(x, (..., rows[inside], columns[inside]), values)


def _matrices_shape(diagonals: Shape, band: range, rows: int = -1, columns: int = -1) -> Any:
    stored_rank = 1 + (len(band) > 1)
    if (diagonals := shapes.with_rank_at_least(diagonals, stored_rank)) is None:
        return None
    batch, longest = diagonals[:-stored_rank], diagonals[-1]
    if longest is None:
        return (*batch, *(None if size == -1 else size for size in (rows, columns)))
    fewest_rows, fewest_columns = longest - min(band[0], 0), longest + max(band[-1], 0)
    if rows == columns == -1:
        rows = columns = max(fewest_rows, fewest_columns)
    shape = (*batch, fewest_rows if rows == -1 else rows, fewest_columns if columns == -1 else columns)
    shapes.merge(_stored_shape(shape, band), diagonals)
    return shape


def _matrix_diag_shape(s: ShapeQuery) -> Shape:
    band, sizes = _band_input(s, 1), [scalar_input(s, index) for index in (2, 3) if index < len(s.shapes)]
    return None if band is None or None in sizes else _matrices_shape(s.shapes[0], band, *sizes)  # type: ignore[arg-type]


@kernel("MatrixDiag", "BatchMatrixDiag", shape=_matrix_diag_shape)
def _matrix_diag(k: Kernel, diagonals: Array) -> Array:
    return _with_diagonals(
        k, blank(k, _matrices_shape(diagonals.shape, _MAIN), diagonals.dtype), diagonals, _MAIN
    )


@kernel("MatrixDiagV2", shape=_matrix_diag_shape, static=("k", "num_rows", "num_cols"))
def _matrix_bands(
    k: Kernel, diagonals: Array, limits: Array, rows: Array, columns: Array, padding: Array
) -> Array:
    band = _band(limits)
    shape = _matrices_shape(diagonals.shape, band, int(rows), int(columns))
    return _with_diagonals(k, k.xp.full(shape, padding, diagonals.dtype), diagonals, band)


def _matrix_diag_part_shape(s: ShapeQuery) -> Shape:
    shape, band = shapes.with_rank_at_least(s.shapes[0], 2), _band_input(s, 1)
    return None if shape is None or band is None else _stored_shape(shape, band)


@kernel("MatrixDiagPart", "BatchMatrixDiagPart", shape=_matrix_diag_part_shape)
def _matrix_diag_part(k: Kernel, x: Array) -> Array:
    return x.diagonal(0, -2, -1)


@kernel("MatrixDiagPartV2", shape=_matrix_diag_part_shape, static=("k",))
def _matrix_bands_part(k: Kernel, x: Array, limits: Array, padding: Array) -> Array:
    band = _band(limits)
    rows, columns, inside = _places(x.shape, band)
    return k.xp.where(inside, x[..., rows * inside, columns * inside], padding).reshape(
        _stored_shape(x.shape, band)
    )


def _set_diag_shape(s: ShapeQuery) -> Shape:
    shape, band = shapes.with_rank_at_least(s.shapes[0], 2), _band_input(s, 2)
    diagonals = shapes.with_rank_at_least(s.shapes[1], 1)
    if band is None or (shape is None and diagonals is None):
        return shape
    stored_rank = 1 + (len(band) > 1)
    shape = shape or (None,) * (len(diagonals or ()) - stored_rank + 2)
    stored: Any = shapes.merge(_stored_shape(shape, band), diagonals)
    return stored[:-stored_rank] + shape[-2:]


@kernel("MatrixSetDiag", "BatchMatrixSetDiag", "MatrixSetDiagV2", shape=_set_diag_shape, static=("k",))
def _matrix_set_diag(k: Kernel, x: Array, diagonals: Array, limits: Array = None) -> Array:
    return _with_diagonals(k, x, diagonals, _MAIN if limits is None else _band(limits))


def _part(x: Tensor, limits: Sequence[Tensor]) -> Tensor:
    zero = np.zeros((), value_dtype(x).numpy)
    return raw.MatrixDiagPartV2(x, limits[0], zero) if limits else raw.MatrixDiagPart(x)


def _set(x: Tensor, diagonals: Any, limits: Sequence[Tensor]) -> Tensor:
    return (raw.MatrixSetDiagV2 if limits else raw.MatrixSetDiag)(x, diagonals, *limits)


@gradient("MatrixDiag", "BatchMatrixDiag", "MatrixDiagV2")
def _matrix_diag_gradient(op: Operation, grad: Any) -> list[Any]:
    return [_part(grad, op.inputs[1:2])] + [None] * (len(op.inputs) - 1)


@gradient("MatrixDiagPart", "BatchMatrixDiagPart", "MatrixDiagPartV2")
def _matrix_diag_part_gradient(op: Operation, grad: Any) -> list[Any]:
    return [_set(zeros_like(op.inputs[0]), grad, op.inputs[1:2])] + [None] * (len(op.inputs) - 1)


@gradient("MatrixSetDiag", "BatchMatrixSetDiag", "MatrixSetDiagV2")
def _matrix_set_diag_gradient(op: Operation, grad: Any) -> list[Any]:
    limits = op.inputs[2:]
    return [_set(grad, zeros_like(op.inputs[1]), limits), _part(grad, limits)] + [None] * len(limits)


@kernel("MatrixBandPart", "BatchMatrixBandPart", shape=lambda s: s.shapes[0])
def _band_part(k: Kernel, x: Array, below: Array, above: Array) -> Array:
    if x.ndim < 2 or below.ndim or above.ndim:
        raise ValueError("The input must be at least 2-D, and num_lower and num_upper must be scalars")
    rows, columns = x.shape[-2:]
    k.check(below <= rows, f"num_lower must be negative or at most the number of rows ({rows})")
    k.check(above <= columns, f"num_upper must be negative or at most the number of columns ({columns})")
    offsets = k.xp.arange(columns)[None, :] - k.xp.arange(rows)[:, None]
    kept = ((below < 0) | (-offsets <= below)) & ((above < 0) | (offsets <= above))
    return k.xp.where(k.xp.broadcast_to(kept, x.shape), x, blank(k, (), x.dtype))


@gradient("MatrixBandPart", "BatchMatrixBandPart")
def _band_part_gradient(op: Operation, grad: Any) -> tuple[Any, ...]:
    return raw.MatrixBandPart(grad, *op.inputs[1:]), None, None
