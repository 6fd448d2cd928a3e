"""Linear operators for matrices with a structure, which work through their dense form."""

from typing import Any

import numpy as np

from stillflow.api.array.creation import zeros
from stillflow.api.array.diagonals import matrix_diag
from stillflow.api.array.joining import concat
from stillflow.api.assertions import assert_less_equal
from stillflow.api.linalg import factors
from stillflow.api.linalg.diagonal import with_batch
from stillflow.api.linalg.operator import Combination, Hint, LinearOperator, unread, with_same_batch
from stillflow.api.math.complex_numbers import imag
from stillflow.api.math.elementwise import abs_
from stillflow.api.math.products import matmul
from stillflow.base import dtypes
from stillflow.base.signatures import with_defaults
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.basics import cast, shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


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
        self._matrix = unread(matrix, "matrix")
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
        return convert_to_tensor(self._matrix)


class LinearOperatorZeros(LinearOperator):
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
        self._sizes = with_batch(batch_shape, num_rows, num_rows if num_columns is None else num_columns)
        super().__init__(
            dtype or dtypes.float32,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )

    def _to_dense(self) -> Tensor:
        return zeros(self._sizes, self.dtype)


class LinearOperatorHouseholder(LinearOperator):
    def __init__(
        self,
        reflection_axis: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorHouseholder",
    ) -> None:
        self.reflection_axis = axis = unread(reflection_axis, "reflection_axis")
        if is_self_adjoint is False or is_positive_definite or is_square is False:
            raise ValueError(
                "A Householder operator is always square and self-adjoint, and never positive definite."
            )
        super().__init__(axis.dtype, [axis], is_non_singular, True, False, True, name)

    def _to_dense(self) -> Tensor:
        column = raw.ExpandDims(self.reflection_axis, -1)
        projection = matmul(column, column, adjoint_b=True) / matmul(column, column, adjoint_a=True)
        return matrix_diag(raw.OnesLike(self.reflection_axis)) - 2 * projection

    def _inverse(self) -> LinearOperator:
        return self


class LinearOperatorToeplitz(LinearOperator):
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
        self.col, self.row = unread(col, "col"), unread(row, "row")
        super().__init__(
            self.col.dtype,
            [self.col, self.row],
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )

    def _to_dense(self) -> Tensor:
        col, row = convert_to_tensor(self.col), convert_to_tensor(self.row)
        size = shape_of(col)[-1]
        places = raw.Range(0, size, 1)
        diagonals = concat([row[..., :0:-1], col], -1)
        return raw.GatherV2(diagonals, raw.ExpandDims(places, 1) - places + size - 1, -1)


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


class LinearOperatorBlockDiag(_ByParts, LinearOperator):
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
        # A product over no terms: zeros of the right shape, even beside an empty block.
        corner = matmul(raw.StopGradient(first[..., :0]), raw.StopGradient(second[..., :0, :]))
        return concat([concat([first, corner], -1), concat([factors.adjoint(corner), second], -1)], -2)


class LinearOperatorKronecker(_ByParts, LinearOperator):
    _joiner = "_x_"

    def _combine(self, first: Tensor, second: Tensor) -> Tensor:
        blocks = first[..., :, None, :, None] * second[..., None, :, None, :]
        sizes = shape_of(blocks)
        return raw.Reshape(blocks, concat([sizes[:-4], [sizes[-4] * sizes[-3], sizes[-2] * sizes[-1]]], 0))


class _Circulant(LinearOperator):
    """A convolution over `block_depth` periodic axes, given by its Fourier transform."""

    block_depth: int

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
        super().__init__(
            input_output_dtype,
            [self.spectrum],
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )

    @property
    def block_shape(self) -> TensorShape:
        return self.spectrum.shape[-self.block_depth :]

    def block_shape_tensor(self) -> Tensor:
        return shape_of(self.spectrum)[-self.block_depth :]

    def _complex_matrix(self) -> Tensor:
        block = self.block_shape_tensor()
        size = raw.Prod(block, 0)
        places = cast(raw.UnravelIndex(raw.Range(0, size, 1), block), dtypes.float64)
        turns = raw.MatMul(places / cast(block[:, None], dtypes.float64), places, transpose_a=True)
        waves = cast(raw.Exp(cast(turns, dtypes.complex128) * (2j * np.pi)), self.spectrum.dtype)
        flat = raw.Reshape(
            self.spectrum, concat([shape_of(self.spectrum)[: -self.block_depth], [1, size]], 0)
        )
        return matmul(waves * flat, waves, adjoint_b=True) / cast(size, waves.dtype)

    def _to_dense(self) -> Tensor:
        return cast(self._complex_matrix(), self.dtype)

    def convolution_kernel(self, name: str = "convolution_kernel") -> Tensor:
        return raw.Reshape(self._to_dense()[..., 0], shape_of(self.spectrum), name=name)

    def assert_hermitian_spectrum(self, name: str = "assert_hermitian_spectrum") -> Operation:
        """Such a spectrum is that of a real kernel."""
        with self._name_scope(name):
            kernel = self._complex_matrix()[..., 0]
            # Each of the terms of a sum may add a rounding error.
            noise = np.finfo(kernel.dtype.numpy).eps * raw.Sum(
                abs_(self.spectrum), list(range(-self.block_depth, 0))
            )
            return assert_less_equal(
                raw.Max(abs_(imag(kernel)), -1), noise, message="Spectrum was not Hermitian"
            )


@with_defaults(name="LinearOperatorCirculant")
class LinearOperatorCirculant(_Circulant):
    block_depth = 1


@with_defaults(name="LinearOperatorCirculant2D")
class LinearOperatorCirculant2D(_Circulant):
    block_depth = 2


@with_defaults(name="LinearOperatorCirculant3D")
class LinearOperatorCirculant3D(_Circulant):
    block_depth = 3
