"""Bijectors that scale and shift."""

from typing import Any

from stillflow.api.array.creation import zeros
from stillflow.api.array.diagonals import (
    matrix_diag,
)
from stillflow.api.linalg.diagonal import LinearOperatorDiag
from stillflow.api.linalg.operator import LinearOperator, LinearOperatorLowerTriangular
from stillflow.api.linalg.sums import LinearOperatorLowRankUpdate
from stillflow.frameworks.distributions.bijectors.bijector import Bijector
from stillflow.frameworks.distributions.parametric import as_floats
from stillflow.frameworks.distributions.stored import Stored
from stillflow.graph.basics import cast, shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


class _ScaleAndShift(Bijector):
    """A part that is None is left out. A scale that is a tensor multiplies each element."""

    shift = Stored()
    scale = Stored()

    def __init__(self, shift: Any, scale: Any, rank: int, validate_args: bool, name: str) -> None:
        dtype = None if scale is None else scale.dtype.base_dtype
        self._shift = None if shift is None else convert_to_tensor(shift, dtype, "shift")
        self._scale = scale
        if dtype is None and shift is not None:
            dtype = self.shift.dtype.base_dtype
        super().__init__(None, True, validate_args, dtype, rank, name=name)
        if isinstance(scale, Tensor):
            self._scale = self._checked(scale, raw.Abs(scale))

    def _factor(self) -> Tensor:
        return raw.ExpandDims(self.scale, -1) if self.forward_min_event_ndims else self.scale

    def _forward(self, x: Tensor) -> Tensor:
        if self.scale is not None:
            x = self.scale.matvec(x) if isinstance(self.scale, LinearOperator) else x * self._factor()
        return x if self.shift is None else x + self.shift

    def _inverse(self, y: Tensor) -> Tensor:
        y = y if self.shift is None else y - self.shift
        if self.scale is None:
            return y
        return self.scale.solvevec(y) if isinstance(self.scale, LinearOperator) else y / self._factor()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        if self.scale is None:
            return zeros([], x.dtype.base_dtype)
        if isinstance(self.scale, LinearOperator):
            return self.scale.log_abs_determinant()
        each = raw.Log(raw.Abs(self.scale))
        return each * cast(shape_of(x)[-1], each.dtype) if self.forward_min_event_ndims else each


class AffineScalar(_ScaleAndShift):
    def __init__(
        self, shift: Any = None, scale: Any = None, validate_args: bool = False, name: str = "affine_scalar"
    ) -> None:
        if scale is not None:
            _, scale = as_floats(shift=0.0 if shift is None else shift, scale=scale)
        super().__init__(shift, scale, 0, validate_args, name)


class AffineLinearOperator(_ScaleAndShift):
    def __init__(
        self,
        shift: Any = None,
        scale: Any = None,
        validate_args: bool = False,
        name: str = "affine_linear_operator",
    ) -> None:
        if scale is not None and not isinstance(scale, LinearOperator):
            raise TypeError(f"scale must be a LinearOperator, not {type(scale).__name__}.")
        super().__init__(shift, scale, 1, validate_args, name)


class Affine(_ScaleAndShift):
    """Its matrix is the sum of the parts that are given, or else the identity."""

    def __init__(
        self,
        shift: Any = None,
        scale_identity_multiplier: Any = None,
        scale_diag: Any = None,
        scale_tril: Any = None,
        scale_perturb_factor: Any = None,
        scale_perturb_diag: Any = None,
        validate_args: bool = False,
        name: str = "affine",
    ) -> None:
        if scale_perturb_factor is None and scale_perturb_diag is not None:
            raise ValueError("scale_perturb_diag needs a scale_perturb_factor.")
        parts = {
            "shift": shift,
            "multiplier": scale_identity_multiplier,
            "diagonal": scale_diag,
            "triangle": scale_tril,
            "factor": scale_perturb_factor,
            "weights": scale_perturb_diag,
        }
        parts = {key: value for key, value in parts.items() if value is not None}
        if parts.keys().isdisjoint(("multiplier", "diagonal", "triangle")):
            parts["multiplier"] = 1.0
        tensors = dict(zip(parts, as_floats(**parts)))
        super().__init__(tensors.pop("shift", None), scale_from_parts(**tensors), 1, validate_args, name)


def scale_from_parts(
    multiplier: Any = None,
    diagonal: Any = None,
    triangle: Any = None,
    factor: Any = None,
    weights: Any = None,
) -> Any:
    """Their sum, in which `factor @ diag(weights) @ factor.T` is one term. A multiplier alone is kept."""
    if diagonal is None and triangle is None:
        if factor is None:
            return multiplier
        diagonal = zeros(shape_of(factor)[-2:-1], factor.dtype.base_dtype)
    if triangle is not None and diagonal is None:
        diagonal = zeros(shape_of(triangle)[-1:], triangle.dtype.base_dtype)
    if multiplier is not None:
        diagonal += raw.ExpandDims(multiplier, -1)
    base = (
        LinearOperatorDiag(diagonal)
        if triangle is None
        else LinearOperatorLowerTriangular(triangle + matrix_diag(diagonal))
    )
    return base if factor is None else LinearOperatorLowRankUpdate(base, factor, weights)
