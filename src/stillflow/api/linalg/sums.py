"""Linear operators that are sums of others."""

import functools
import operator
from collections.abc import Iterable
from typing import Any

from stillflow.api.array.diagonals import eye
from stillflow.api.array.shape import broadcast_static_shape
from stillflow.api.linalg import factors
from stillflow.api.linalg.broadcasting import matrix_solve_with_broadcast
from stillflow.api.linalg.diagonal import (
    Diagonal,
    LinearOperatorDiag,
    LinearOperatorIdentity,
    LinearOperatorScaledIdentity,
)
from stillflow.api.linalg.operator import (
    Hint,
    LinearOperator,
    LinearOperatorLowerTriangular,
    unread,
)
from stillflow.api.linalg.structured import LinearOperatorFullMatrix
from stillflow.api.math.products import matmul
from stillflow.base.arguments import not_supported
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.basics import shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


class LinearOperatorLowRankUpdate(LinearOperator):
    """L + U D V*. It solves by Woodbury's identity, with no matrix larger than U."""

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
        self.base_operator, dtype = base_operator, base_operator.dtype
        self.is_diag_update_positive = diag_update is None or is_diag_update_positive
        self.u = unread(u, "u", dtype)
        self.v = self.u if v is None else unread(v, "v", dtype)
        self.diag_update = None if diag_update is None else unread(diag_update, "diag_update", dtype)
        self.diag_operator: Diagonal
        if diag_update is None:
            self.diag_operator = LinearOperatorIdentity(shape_of(convert_to_tensor(self.u))[-1], dtype=dtype)
        else:
            self.diag_operator = LinearOperatorDiag(
                self.diag_update, is_positive_definite=is_diag_update_positive
            )
        super().__init__(
            dtype,
            [*base_operator.graph_parents, self.u, self.v],
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )

    def _factors(self, adjoint: bool = False) -> tuple[Tensor, Tensor]:
        """The tall and the wide matrix whose product is the update, or its adjoint."""
        left, right = (self.v, self.u) if adjoint else (self.u, self.v)
        return convert_to_tensor(left), self.diag_operator.matmul(right, adjoint, adjoint_arg=True)

    def _shape(self) -> TensorShape:
        batch = broadcast_static_shape(self.base_operator.batch_shape, self.diag_operator.batch_shape)
        for factor in (self.u, self.v):
            batch = broadcast_static_shape(batch, factor.shape[:-2])
        return batch.concatenate(self.base_operator.shape[-2:])

    def _shape_tensor(self) -> Tensor:
        batch = raw.BroadcastArgs(
            self.base_operator.batch_shape_tensor(), self.diag_operator.batch_shape_tensor()
        )
        for factor in (self.u, self.v):
            batch = raw.BroadcastArgs(batch, raw.Shape(factor)[:-2])
        return raw.ConcatV2([batch, self.base_operator.shape_tensor()[-2:]], 0)

    def _to_dense(self) -> Tensor:
        return self.base_operator.to_dense() + matmul(*self._factors())

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        tall, wide = self._factors(adjoint)
        update = matmul(tall, matmul(wide, x, adjoint_b=adjoint_arg))
        return self.base_operator.matmul(x, adjoint, adjoint_arg) + update

    def _woodbury(self, adjoint: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """The tall factor with L divided out, the small matrix to solve with, and the wide factor."""
        tall, wide = self._factors(adjoint)
        solved = self.base_operator.solve(tall, adjoint)
        small = matmul(wide, solved)
        return solved, small + eye(shape_of(small)[-1], dtype=self.dtype), wide

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        solved, small, wide = self._woodbury(adjoint)
        plain = self.base_operator.solve(rhs, adjoint, adjoint_arg)
        return plain - matmul(solved, matrix_solve_with_broadcast(small, matmul(wide, plain)))

    def _determinant(self) -> Tensor:
        return self.base_operator.determinant() * factors.det(self._woodbury()[1])

    def _log_abs_determinant(self) -> Tensor:
        return self.base_operator.log_abs_determinant() + factors.slogdet(self._woodbury()[1])[1]


def _total(terms: Iterable[Any]) -> Any:
    return functools.reduce(operator.add, terms)


def _sum_of(parts: list[LinearOperator], name: str) -> LinearOperator:
    """Of the narrowest kind that holds all the parts."""
    hints: dict[str, Any] = {
        hint: all(getattr(part, hint) for part in parts) or None
        for hint in ("is_self_adjoint", "is_positive_definite")
    }
    if all(isinstance(part, (LinearOperatorIdentity, LinearOperatorScaledIdentity)) for part in parts):
        multiplier = _total(part.diag_part()[..., 0] for part in parts)
        return LinearOperatorScaledIdentity(parts[0].range_dimension_tensor(), multiplier, name=name, **hints)
    if all(isinstance(part, Diagonal) for part in parts):
        return LinearOperatorDiag(_total(part.diag_part() for part in parts), name=name, **hints)
    is_lower = all(isinstance(part, (Diagonal, LinearOperatorLowerTriangular)) for part in parts)
    kind = LinearOperatorLowerTriangular if is_lower else LinearOperatorFullMatrix
    return kind(_total(part.to_dense() for part in parts), name=name, **hints)


def add_operators(
    operators: Iterable[LinearOperator],
    operator_name: str | None = None,
    addition_tiers: Any = None,
    name: str | None = None,
) -> list[LinearOperator]:
    """A list of one operator, their sum."""
    if addition_tiers is not None:
        not_supported("Choosing how operators are added (`addition_tiers`)")
    parts = list(operators)
    if not parts:
        raise ValueError("Argument 'operators' must contain at least one operator.")
    for part in parts:
        parts[0].shape[-2:].assert_is_compatible_with(part.shape[-2:])
    if len(parts) == 1:
        return parts
    with name_scope(name, "add_operators"):
        return [_sum_of(parts, operator_name or "Add/" + "__".join(part.name for part in parts))]
