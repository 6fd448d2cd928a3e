"""Linear operators for matrices with a structure. Only the diagonal ones save work by it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.array.creation import ones, zeros
from stillflow.api.array.diagonals import matrix_diag
from stillflow.api.array.joining import concat
from stillflow.api.linalg import factors
from stillflow.api.linalg.operator import Combination, Hint, LinearOperator, log_abs_product, with_same_batch
from stillflow.api.math.complex_numbers import conj
from stillflow.api.math.products import matmul
from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.basics import cast, shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def _sizes(batch_shape: Any, *matrix: Any) -> Tensor:
    batch = convert_to_tensor([] if batch_shape is None else batch_shape, dtype_hint=dtypes.int32)
    return concat([cast(batch, dtypes.int32), list(matrix)], 0)


class LinearOperatorFullMatrix(LinearOperator):
    def __init__(
        self,
        matrix: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorFullMatrix",
    ) -> None:
        self._matrix = convert_to_tensor(matrix, name="matrix")
        self._matrix.shape.with_rank_at_least(2)
        super().__init__(
            self._matrix.dtype,
            [self._matrix],
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )

    def _to_dense(self) -> Tensor:
        return self._matrix


class LinearOperatorZeros(LinearOperatorFullMatrix):
    """Sizes are always checked."""

    def __init__(
        self,
        num_rows: Any,
        num_columns: Any = None,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: Hint = False,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = False,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorZeros",
    ) -> None:
        sizes = _sizes(batch_shape, num_rows, num_rows if num_columns is None else num_columns)
        super().__init__(
            zeros(sizes, dtype or dtypes.float32),
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )


class LinearOperatorHouseholder(LinearOperatorFullMatrix):
    def __init__(
        self,
        reflection_axis: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorHouseholder",
    ) -> None:
        self.reflection_axis = axis = convert_to_tensor(reflection_axis, name="reflection_axis")
        column = raw.ExpandDims(axis, -1)
        projection = matmul(column, column, adjoint_b=True) / matmul(column, column, adjoint_a=True)
        if is_self_adjoint is False or is_positive_definite or is_square is False:
            raise ValueError(
                "A Householder operator is always square and self-adjoint, and never positive definite."
            )
        super().__init__(
            matrix_diag(raw.OnesLike(axis)) - 2 * projection, is_non_singular, True, False, True, name
        )

    def _inverse(self) -> LinearOperator:
        return self


class LinearOperatorToeplitz(LinearOperatorFullMatrix):
    def __init__(
        self,
        col: Any,
        row: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorToeplitz",
    ) -> None:
        self.col, self.row = convert_to_tensor(col, name="col"), convert_to_tensor(row, name="row")
        size = shape_of(self.col)[-1]
        places = raw.Range(0, size, 1)
        diagonals = concat([self.row[..., :0:-1], self.col], -1)
        matrix = raw.GatherV2(diagonals, raw.ExpandDims(places, 1) - places + size - 1, -1)
        super().__init__(matrix, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)


class LinearOperatorLowRankUpdate(LinearOperatorFullMatrix):
    def __init__(
        self,
        base_operator: LinearOperator,
        u: Any,
        diag_update: Any = None,
        v: Any = None,
        is_diag_update_positive: Hint = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowRankUpdate",
    ) -> None:
        self.base_operator, self.is_diag_update_positive = (
            base_operator,
            diag_update is None or is_diag_update_positive,
        )
        self.u = convert_to_tensor(u, base_operator.dtype, "u")
        self.v = self.u if v is None else convert_to_tensor(v, self.u.dtype, "v")
        self.diag_update = None if diag_update is None else convert_to_tensor(diag_update, self.u.dtype)
        scaled = self.u if diag_update is None else self.u * raw.ExpandDims(self.diag_update, -2)
        matrix = base_operator.to_dense() + matmul(scaled, self.v, adjoint_b=True)
        super().__init__(matrix, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)


class LinearOperatorDiag(LinearOperator):
    def __init__(
        self,
        diag: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorDiag",
    ) -> None:
        self.diag = convert_to_tensor(diag, name="diag")
        self.diag.shape.with_rank_at_least(1)
        if is_square is False or (is_self_adjoint is False and not self.diag.dtype.is_complex):
            raise ValueError("A diagonal operator is always square, and self adjoint if it is real.")
        is_self_adjoint = not self.diag.dtype.is_complex or is_self_adjoint
        super().__init__(
            self.diag.dtype, [self.diag], is_non_singular, is_self_adjoint, is_positive_definite, True, name
        )

    def _shape(self) -> TensorShape:
        return self.diag.shape.concatenate(self.diag.shape[-1:])

    def _shape_tensor(self) -> Tensor:
        sizes = shape_of(self.diag)
        return concat([sizes, sizes[-1:]], 0)

    def _to_dense(self) -> Tensor:
        return matrix_diag(self.diag)

    def _diag_part(self) -> Tensor:
        return self.diag

    def _column(self, adjoint: bool) -> Tensor:
        return raw.ExpandDims(conj(self.diag) if adjoint else self.diag, -1)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return (factors.adjoint(x) if adjoint_arg else x) * self._column(adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return (factors.adjoint(rhs) if adjoint_arg else rhs) / self._column(adjoint)

    def _determinant(self) -> Tensor:
        return raw.Prod(self.diag, -1)

    def _log_abs_determinant(self) -> Tensor:
        return log_abs_product(self.diag)

    def _mapped(self, function: Callable[[Tensor], Tensor]) -> LinearOperator:
        """An operator of this kind, with `function` of the diagonal."""
        return LinearOperatorDiag(function(self.diag), **self._hints())

    def _adjoint(self) -> LinearOperator:
        return self._mapped(conj)

    def _inverse(self) -> LinearOperator:
        return self._mapped(raw.Reciprocal)

    def _cholesky(self) -> LinearOperator:
        return self._mapped(raw.Sqrt)


class LinearOperatorIdentity(LinearOperatorDiag):
    """Sizes are always checked."""

    def __init__(
        self,
        num_rows: Any,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: Hint = True,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = True,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorIdentity",
    ) -> None:
        diagonal = ones(_sizes(batch_shape, num_rows), dtype or dtypes.float32)
        super().__init__(diagonal, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)

    def _mapped(self, function: Callable[[Tensor], Tensor]) -> LinearOperator:
        return self


class LinearOperatorScaledIdentity(LinearOperatorDiag):
    """Sizes are always checked."""

    def __init__(
        self,
        num_rows: Any,
        multiplier: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorScaledIdentity",
    ) -> None:
        self._num_rows = num_rows
        self.multiplier = convert_to_tensor(multiplier, name="multiplier")
        diagonal = raw.ExpandDims(self.multiplier, -1) * ones([num_rows], self.multiplier.dtype.base_dtype)
        super().__init__(diagonal, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)

    def _mapped(self, function: Callable[[Tensor], Tensor]) -> LinearOperator:
        return LinearOperatorScaledIdentity(self._num_rows, function(self.multiplier), **self._hints())


class _ByParts(Combination):
    """Its adjoint, inverse and Cholesky factor are the same combination of those of its parts."""

    _inherited = ("non_singular", "self_adjoint", "positive_definite")

    def _adjoint(self) -> LinearOperator:
        return type(self)([operator.adjoint() for operator in self.operators], **self._hints())

    def _inverse(self) -> LinearOperator:
        return type(self)([operator.inverse() for operator in self.operators], **self._hints())

    def _cholesky(self) -> LinearOperator:
        if not all(operator.is_self_adjoint and operator.is_positive_definite for operator in self.operators):
            return super()._cholesky()
        return type(self)([operator.cholesky() for operator in self.operators])


class LinearOperatorBlockDiag(_ByParts):
    _joiner = "_ds_"

    def __init__(
        self,
        operators: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str | None = None,
    ) -> None:
        super().__init__(operators, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)
        if any(operator.is_square is False for operator in self.operators):
            raise ValueError("The blocks of a block diagonal operator must be square matrices.")

    def _combine(self, first: Tensor, second: Tensor) -> Tensor:
        first, second = with_same_batch(first, second)
        corner = matmul(raw.ZerosLike(first[..., :1]), raw.ZerosLike(second[..., :1, :]))
        return concat([concat([first, corner], -1), concat([factors.adjoint(corner), second], -1)], -2)


class LinearOperatorKronecker(_ByParts):
    _joiner = "_x_"

    def _combine(self, first: Tensor, second: Tensor) -> Tensor:
        blocks = first[..., :, None, :, None] * second[..., None, :, None, :]
        sizes = shape_of(blocks)
        return raw.Reshape(blocks, concat([sizes[:-4], [sizes[-4] * sizes[-3], sizes[-2] * sizes[-1]]], 0))


class LinearOperatorCirculant(LinearOperatorFullMatrix):
    """A convolution over `block_depth` periodic axes, given by its Fourier transform."""

    block_depth = 1

    def __init__(
        self,
        spectrum: Any,
        input_output_dtype: Any = dtypes.complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str | None = None,
    ) -> None:
        given = convert_to_tensor(spectrum, name="spectrum")
        is_double = given.dtype.base_dtype in (dtypes.float64, dtypes.complex128)
        self.spectrum = cast(given, dtypes.complex128 if is_double else dtypes.complex64)
        self.block_shape = given.shape[-self.block_depth :]
        sizes = shape_of(given)
        block = sizes[-self.block_depth :]
        places = raw.UnravelIndex(raw.Range(0, raw.Prod(block, 0), 1), block)
        turns = raw.MatMul(
            cast(places, dtypes.float64) / cast(block[:, None], dtypes.float64),
            cast(places, dtypes.float64),
            transpose_a=True,
        )
        waves = cast(raw.Exp(cast(turns, dtypes.complex128) * (2j * np.pi)), self.spectrum.dtype)
        flat = raw.Reshape(self.spectrum, concat([sizes[: -self.block_depth], [1, raw.Prod(block, 0)]], 0))
        matrix = matmul(waves * flat, waves, adjoint_b=True) / cast(raw.Prod(block, 0), waves.dtype)
        self._kernel = cast(raw.Reshape(matrix[..., 0], sizes), dtypes.as_dtype(input_output_dtype))
        super().__init__(
            cast(matrix, self._kernel.dtype),
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name or type(self).__name__,
        )

    def convolution_kernel(self, name: str = "convolution_kernel") -> Tensor:
        return raw.Identity(self._kernel, name=name)


class LinearOperatorCirculant2D(LinearOperatorCirculant):
    block_depth = 2


class LinearOperatorCirculant3D(LinearOperatorCirculant):
    block_depth = 3
