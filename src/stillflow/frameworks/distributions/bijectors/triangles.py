"""Bijectors to and from triangular matrices."""

import math
from typing import Any

from stillflow.api.array.creation import zeros
from stillflow.api.array.diagonals import (
    matrix_band_part,
    matrix_diag,
    matrix_diag_part,
)
from stillflow.api.array.joining import concat
from stillflow.api.linalg.solving import triangular_solve
from stillflow.api.math.products import matmul
from stillflow.api.math.reductions import cumsum
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.distributions.bijectors.affine import AffineScalar
from stillflow.frameworks.distributions.bijectors.bijector import Bijector, VolumePreserving
from stillflow.frameworks.distributions.bijectors.combining import Chain
from stillflow.frameworks.distributions.bijectors.elementwise import Softplus
from stillflow.frameworks.distributions.matrices import (
    fill_triangular,
    fill_triangular_inverse,
    matrix_diag_transform,
    triangle_side,
)
from stillflow.graph.basics import cast, shape_of
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


class FillTriangular(VolumePreserving):
    def __init__(
        self, upper: bool = False, validate_args: bool = False, name: str = "fill_triangular"
    ) -> None:
        self._upper = upper
        super().__init__(None, False, validate_args, None, 1, 2, name)

    def _forward(self, x: Tensor) -> Tensor:
        return fill_triangular(x, self._upper)

    def _inverse(self, y: Tensor) -> Tensor:
        return fill_triangular_inverse(y, self._upper)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return raw.ZerosLike(x[..., 0])

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return raw.ZerosLike(y[..., 0, 0])

    def _forward_event_shape(self, input_shape: TensorShape) -> TensorShape:
        count = input_shape[-1:].num_elements()
        return input_shape[:-1].concatenate([count and triangle_side(count)] * 2)

    def _inverse_event_shape(self, output_shape: TensorShape) -> TensorShape:
        side = output_shape[-2:-1].merge_with(output_shape[-1:]).num_elements()
        return output_shape[:-2].concatenate([side and side * (side + 1) // 2])

    def _forward_event_shape_tensor(self, input_shape: Tensor) -> Tensor:
        return concat([input_shape[:-1], shape_of(self._forward(zeros(input_shape[-1:])))], 0)

    def _inverse_event_shape_tensor(self, output_shape: Tensor) -> Tensor:
        return concat([output_shape[:-2], output_shape[-1:] * (output_shape[-1:] + 1) // 2], 0)


class TransformDiagonal(Bijector):
    def __init__(
        self, diag_bijector: Bijector, validate_args: bool = False, name: str = "transform_diagonal"
    ) -> None:
        self._diag_bijector = diag_bijector
        super().__init__(validate_args=validate_args, forward_min_event_ndims=2, name=name)

    def _forward(self, x: Tensor) -> Tensor:
        return matrix_diag_transform(x, self._diag_bijector.forward)

    def _inverse(self, y: Tensor) -> Tensor:
        return matrix_diag_transform(y, self._diag_bijector.inverse)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._diag_bijector.forward_log_det_jacobian(matrix_diag_part(x), 1)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return self._diag_bijector.inverse_log_det_jacobian(matrix_diag_part(y), 1)


class ScaleTriL(Chain):
    """From any vector to a lower triangular matrix with a positive diagonal."""

    def __init__(
        self,
        diag_bijector: Bijector | None = None,
        diag_shift: Any = 1e-05,
        validate_args: bool = False,
        name: str = "scale_tril",
    ) -> None:
        positive = diag_bijector or Softplus(validate_args=validate_args)
        if diag_shift is not None:
            positive = Chain([AffineScalar(diag_shift), positive])
        super().__init__([TransformDiagonal(positive), FillTriangular()], validate_args, name)


class CholeskyOuterProduct(Bijector):
    def __init__(self, validate_args: bool = False, name: str = "cholesky_outer_product") -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=2, name=name)

    def _forward(self, x: Tensor) -> Tensor:
        lower = matrix_band_part(x, -1, 0)
        return matmul(lower, lower, adjoint_b=True)

    def _inverse(self, y: Tensor) -> Tensor:
        return raw.Cholesky(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        diagonal = matrix_diag_part(x)
        powers = cumsum(raw.OnesLike(diagonal), -1, reverse=True)
        return raw.Sum(powers * raw.Log(self._checked(diagonal, diagonal)) + math.log(2), -1)


class MatrixInverseTriL(Bijector):
    def __init__(self, validate_args: bool = False, name: str = "matrix_inverse_tril") -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=2, name=name)

    def _forward(self, x: Tensor) -> Tensor:
        diagonal = matrix_diag_part(x)
        return triangular_solve(self._checked(x, raw.Abs(diagonal)), matrix_diag(raw.OnesLike(diagonal)))

    _inverse = _forward

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        """As in 1.15, that of the inverse among all matrices, not only the triangular ones."""
        size = cast(shape_of(x)[-1], x.dtype.base_dtype)
        return -2 * size * raw.Sum(raw.Log(raw.Abs(matrix_diag_part(x))), -1)
