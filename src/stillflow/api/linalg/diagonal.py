"""Linear operators that only scale each axis."""

from collections.abc import Callable
from typing import Any

from stillflow.api.array.creation import ones
from stillflow.api.array.diagonals import matrix_diag
from stillflow.api.array.joining import concat
from stillflow.api.assertions import assert_equal, assert_positive
from stillflow.api.linalg import factors
from stillflow.api.linalg.operator import Hint, LinearOperator, assert_no_zeros, log_abs_product, unread
from stillflow.api.math.casts import cast
from stillflow.api.math.complex_numbers import conj, real
from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.basics import shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def with_batch(batch_shape: Any, *sizes: Any) -> Tensor:
    batch = convert_to_tensor([] if batch_shape is None else batch_shape, dtype_hint=dtypes.int32)
    return concat([cast(batch, dtypes.int32), [cast(size, dtypes.int32) for size in sizes]], 0)


class Diagonal(LinearOperator):
    """A subclass gives `_diag_part` and `_mapped`."""

    def __init__(
        self,
        dtype: Any,
        graph_parents: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        is_real = not dtypes.as_dtype(dtype).is_complex
        if is_square is False or (is_self_adjoint is False and is_real):
            raise ValueError("A diagonal operator is always square, and self adjoint if it is real.")
        super().__init__(
            dtype,
            graph_parents,
            is_non_singular,
            is_real or is_self_adjoint,
            is_positive_definite,
            True,
            name,
        )

    def _mapped(self, function: Callable[[Any], Tensor]) -> LinearOperator:
        """An operator of this kind, with `function` of the diagonal."""
        raise NotImplementedError

    def _shape_tensor(self) -> Tensor:
        sizes = shape_of(self._diag_part())
        return concat([sizes, sizes[-1:]], 0)

    def _to_dense(self) -> Tensor:
        return matrix_diag(self._diag_part())

    def _column(self, adjoint: bool) -> Tensor:
        return raw.ExpandDims(conj(self._diag_part()) if adjoint else self._diag_part(), -1)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return (factors.adjoint(x) if adjoint_arg else x) * self._column(adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return (factors.adjoint(rhs) if adjoint_arg else rhs) / self._column(adjoint)

    def _determinant(self) -> Tensor:
        return raw.Prod(self._diag_part(), -1)

    def _log_abs_determinant(self) -> Tensor:
        return log_abs_product(self._diag_part())

    def _adjoint(self) -> LinearOperator:
        return self._mapped(conj)

    def _inverse(self) -> LinearOperator:
        return self._mapped(raw.Reciprocal)

    def _cholesky(self) -> LinearOperator:
        return self._mapped(raw.Sqrt)

    def _assert_non_singular(self) -> Operation:
        return assert_no_zeros(self._diag_part())

    def _assert_positive_definite(self) -> Operation:
        return assert_positive(real(self._diag_part()), message="Matrix was not positive definite.")

    def _assert_self_adjoint(self) -> Operation:
        diagonal = self._diag_part()
        return assert_equal(diagonal, conj(diagonal), message="Matrix was not equal to its adjoint.")


class LinearOperatorDiag(Diagonal, LinearOperator):
    def __init__(
        self,
        diag: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorDiag",
    ) -> None:
        self.diag = self._diag = unread(diag, "diag")
        self.diag.shape.with_rank_at_least(1)
        super().__init__(
            self.diag.dtype,
            [self.diag],
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )

    def _shape(self) -> TensorShape:
        return self.diag.shape.concatenate(self.diag.shape[-1:])

    def _diag_part(self) -> Tensor:
        return convert_to_tensor(self.diag)

    def _mapped(self, function: Callable[[Any], Tensor]) -> LinearOperator:
        return LinearOperatorDiag(function(self.diag), **self._hints())


class LinearOperatorIdentity(Diagonal):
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
        self._sizes = with_batch(batch_shape, num_rows)
        super().__init__(
            dtype or dtypes.float32,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )

    def _diag_part(self) -> Tensor:
        return ones(self._sizes, self.dtype)

    def _mapped(self, function: Callable[[Any], Tensor]) -> LinearOperator:
        return self


class LinearOperatorScaledIdentity(Diagonal):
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
        self.multiplier = unread(multiplier, "multiplier")
        super().__init__(
            self.multiplier.dtype,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )

    def _diag_part(self) -> Tensor:
        return raw.ExpandDims(self.multiplier, -1) * ones(with_batch(None, self._num_rows), self.dtype)

    def _mapped(self, function: Callable[[Any], Tensor]) -> LinearOperator:
        return LinearOperatorScaledIdentity(self._num_rows, function(self.multiplier), **self._hints())
