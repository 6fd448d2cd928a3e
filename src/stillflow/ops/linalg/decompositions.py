"""The QR, singular value and eigenvalue decompositions."""

from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.arguments import not_supported
from stillflow.base.shapes import Dim, Shape
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.array.common import joined
from stillflow.ops.linalg.gradient_parts import adjoint, lower_triangle, or_zeros, product
from stillflow.ops.linalg.lapack import failing_with
from stillflow.ops.linalg.matrix_shapes import cubic_flops, matrix_parts, square_parts
from stillflow.ops.nn.numerics import widened

_NO_EIGENVALUES = "Self-adjoint eigen decomposition was not successful. The input might not be valid."


def _smaller(rows: Dim, columns: Dim) -> Dim:
    return None if rows is None or columns is None else min(rows, columns)


def _qr_shapes(s: ShapeQuery) -> list[Shape]:
    batch, rows, columns = matrix_parts(s.shapes[0])
    inner = rows if s.attrs["full_matrices"] else _smaller(rows, columns)
    return [joined(batch, (rows, inner)), joined(batch, (inner, columns))]


@kernel("Qr", shape=_qr_shapes, flops=cubic_flops)
def _qr(k: Kernel, x: Array) -> list[Array]:
    return list(k.xp.linalg.qr(widened(x), "complete" if k.attrs["full_matrices"] else "reduced"))


def _require_thin_and_real(op: Operation) -> None:
    _, rows, columns = matrix_parts(op.inputs[0].static_shape)
    if op.inputs[0].dtype.is_complex:
        not_supported(f"The gradient of {op.type} for complex matrices")
    if op.attrs["full_matrices"] and (rows is None or rows != columns):
        not_supported(f"The gradient of {op.type} with full_matrices=True for matrices that are not square")


@gradient("Qr")
def _qr_gradient(op: Operation, for_q: Any, for_r: Any) -> Tensor:
    _require_thin_and_real(op)
    q, r = op.outputs
    if not shapes.compatible(
        r.static_shape and r.static_shape[-1:], r.static_shape and r.static_shape[-2:-1]
    ):
        not_supported("The gradient of Qr for matrices with more columns than rows")
    for_q, for_r = or_zeros(for_q, q), or_zeros(for_r, r)
    half = lower_triangle(product(r, for_r, adjoint_b=True) - product(for_q, q, adjoint_a=True), 0.5)
    return adjoint(
        raw.MatrixTriangularSolve(r, adjoint(for_q + product(q, half + adjoint(half))), lower=False)
    )


def _svd_shapes(s: ShapeQuery) -> list[Shape]:
    batch, rows, columns = matrix_parts(s.shapes[0])
    count = _smaller(rows, columns)
    vectors = [joined(batch, (size, size if s.attrs["full_matrices"] else count)) for size in (rows, columns)]
    return [joined(batch, (count,)), *(vectors if s.attrs["compute_uv"] else [(0,), (0,)])]


@kernel("Svd", "BatchSvd", shape=_svd_shapes, flops=cubic_flops)
def _svd(k: Kernel, x: Array) -> list[Array]:
    # LAPACK refuses a whole batch for one NaN, where only that matrix's results should be NaN.
    is_sound = k.xp.isfinite(x).all((-2, -1), keepdims=True)
    x, marks = k.xp.where(is_sound, widened(x), 0), k.xp.where(is_sound, 1, np.float32("nan"))
    if not k.attrs["compute_uv"]:
        return [k.xp.linalg.svd(x, compute_uv=False) * marks[..., 0], np.zeros(0), np.zeros(0)]
    u, values, v = k.xp.linalg.svd(x, k.attrs["full_matrices"])
    return [values * marks[..., 0], u * marks, v.conj().mT * marks]


def _inverse_gaps(values: Tensor) -> Tensor:
    """1 / (values[j] - values[i]) at [i, j], and 0 on the diagonal."""
    gaps = raw.ExpandDims(values, -2) - raw.ExpandDims(values, -1)
    inverses = raw.Reciprocal(raw.MatrixSetDiag(gaps, raw.OnesLike(values)))
    return raw.MatrixSetDiag(inverses, raw.ZerosLike(values))


@gradient("Svd", "BatchSvd")
def _svd_gradient(op: Operation, for_values: Any, for_u: Any, for_v: Any) -> Tensor:
    for_values = or_zeros(for_values, op.outputs[0])
    if not op.attrs["compute_uv"]:
        _, u, v = raw.Svd(op.inputs[0])
        return product(u * raw.ExpandDims(for_values, -2), v, adjoint_b=True)
    _require_thin_and_real(op)
    values, u, v = op.outputs
    for_u, for_v, across = or_zeros(for_u, u), or_zeros(for_v, v), raw.ExpandDims(values, -2)
    along_u, along_v = product(u, for_u, adjoint_a=True), product(v, for_v, adjoint_a=True)
    turns = (along_u - adjoint(along_u)) * across + adjoint(across) * (along_v - adjoint(along_v))
    left = product(u, raw.MatrixDiag(for_values) + _inverse_gaps(raw.Square(values)) * turns)
    _, rows, columns = matrix_parts(op.inputs[0].static_shape)
    if rows is not None and rows == columns:
        return product(left, v, adjoint_b=True)
    # The longer vectors can also move out of the space that they span.
    left += (for_u - product(u, along_u)) / across
    return product(left, v, adjoint_b=True) + product(u / across, for_v - product(v, along_v), adjoint_b=True)


def _eigen_shapes(s: ShapeQuery) -> list[Shape]:
    batch, size = square_parts(s.shapes[0])
    if "compute_v" not in s.attrs:
        return [joined(batch, (shapes.add_dims(size, 1), size))]
    return [joined(batch, (size,)), joined(batch, (size, size)) if s.attrs["compute_v"] else (0,)]


@kernel(
    *(f"{head}SelfAdjointEig{tail}" for head in ("", "Batch") for tail in ("", "V2")),
    shape=_eigen_shapes,
    flops=cubic_flops,
)
def _eigen(k: Kernel, x: Array) -> list[Array]:
    k.check(k.xp.isfinite(k.xp.tril(x)), f"{_NO_EIGENVALUES} It holds NaN or infinity.")
    with failing_with(k, _NO_EIGENVALUES):
        values, vectors = k.xp.linalg.eigh(widened(x), **({"symmetrize_input": False} if k.traced else {}))
    if "compute_v" not in k.attrs:
        return [k.xp.concatenate([values[..., None, :], vectors], -2)]
    return [values, vectors if k.attrs["compute_v"] else np.zeros(0)]


@gradient("SelfAdjointEigV2", "BatchSelfAdjointEigV2")
def _eigen_gradient(op: Operation, for_values: Any, for_vectors: Any) -> Tensor:
    values, vectors = op.outputs if op.attrs["compute_v"] else raw.SelfAdjointEigV2(op.inputs[0])
    inner = raw.MatrixDiag(or_zeros(for_values, values))
    if op.attrs["compute_v"]:
        inner += _inverse_gaps(values) * product(vectors, or_zeros(for_vectors, vectors), adjoint_a=True)
    result = product(vectors, product(inner, vectors, adjoint_b=True))
    # Only the lower triangle is read, and it stands for both.
    return lower_triangle(result + adjoint(result), diagonal=0.5)
