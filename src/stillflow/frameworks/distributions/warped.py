"""Named distributions that are a simpler one under a bijector."""

import math
from typing import Any

import numpy as np

from stillflow.api.array.creation import ones, zeros
from stillflow.api.array.diagonals import (
    matrix_diag,
)
from stillflow.api.array.joining import concat
from stillflow.api.linalg.diagonal import LinearOperatorDiag
from stillflow.base.signatures import with_defaults
from stillflow.frameworks.distributions.bijectors import elementwise
from stillflow.frameworks.distributions.bijectors.affine import AffineLinearOperator, AffineScalar
from stillflow.frameworks.distributions.bijectors.combining import Chain
from stillflow.frameworks.distributions.bounded import Exponential, Uniform
from stillflow.frameworks.distributions.distribution import Distribution
from stillflow.frameworks.distributions.location_scale import Laplace, Normal
from stillflow.frameworks.distributions.multivariate import diagonal_scale
from stillflow.frameworks.distributions.parametric import as_floats
from stillflow.frameworks.distributions.stored import Stored
from stillflow.frameworks.distributions.transformed import TransformedDistribution
from stillflow.graph.basics import shape_of
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


class Kumaraswamy(TransformedDistribution):
    concentration1 = Stored()
    concentration0 = Stored()

    def __init__(
        self,
        concentration1: Any = None,
        concentration0: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Kumaraswamy",
    ) -> None:
        warp = elementwise.Kumaraswamy(concentration1, concentration0, validate_args)
        self._concentration1, self._concentration0 = warp.concentration1, warp.concentration0
        low = raw.ZerosLike(self.concentration1 + self.concentration0)
        super().__init__(Uniform(low, low + 1, allow_nan_stats=allow_nan_stats), warp, name=name)

    def _moment(self, order: int) -> Tensor:
        first, second = 1 + order / self.concentration1, self.concentration0
        return raw.Exp(raw.Lgamma(first) + raw.Lgamma(second + 1) - raw.Lgamma(first + second))

    def _mean(self) -> Tensor:
        return self._moment(1)

    def _variance(self) -> Tensor:
        return self._moment(2) - raw.Square(self._moment(1))

    def _mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return self.distribution._where_defined((a > 1) & (b > 1), ((a - 1) / (a * b - 1)) ** (1 / a))

    def _entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        harmonic = raw.Digamma(b + 1) + np.euler_gamma
        return 1 - 1 / b + (1 - 1 / a) * harmonic - raw.Log(a * b)


class _Skewed(TransformedDistribution):
    loc = Stored()
    scale = Stored()
    skewness = Stored()
    tailweight = Stored()

    def _warp(self, like: Tensor, skewness: Any, tailweight: Any, validate_args: bool) -> tuple[Any, Tensor]:
        """The bijector, and the factor with which 2 would still go to 2 if there were no skew."""
        _, self._skewness, self._tailweight = as_floats(
            like=like,
            skewness=0.0 if skewness is None else skewness,
            tailweight=1.0 if tailweight is None else tailweight,
        )
        factor = 2 / raw.Sinh(math.asinh(2) * self.tailweight)
        return elementwise.SinhArcsinh(self.skewness, self.tailweight, validate_args), factor


def _standard_normal(dtype: Any, allow_nan_stats: bool) -> Normal:
    return Normal(zeros([], dtype), ones([], dtype), allow_nan_stats=allow_nan_stats)


class SinhArcsinh(_Skewed, TransformedDistribution):
    def __init__(
        self,
        loc: Any,
        scale: Any,
        skewness: Any = None,
        tailweight: Any = None,
        distribution: Distribution | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "SinhArcsinh",
    ) -> None:
        self._loc, self._scale = as_floats(loc=loc, scale=scale)
        warp, factor = self._warp(self.loc, skewness, tailweight, validate_args)
        batch = shape_of(self.loc + self.scale + self.skewness + self.tailweight)
        base = distribution or _standard_normal(factor.dtype, allow_nan_stats)
        bijector = Chain([AffineScalar(self.loc, self.scale * factor, validate_args), warp])
        super().__init__(base, bijector, batch, None, validate_args, name)


def _vector_sizes(loc: Tensor | None, diagonal: Tensor) -> tuple[Tensor, Tensor]:
    """The batch's and the event's."""
    sizes = shape_of(diagonal if loc is None else diagonal + loc)
    return sizes[:-1], sizes[-1:]


class VectorSinhArcsinhDiag(_Skewed, TransformedDistribution):
    def __init__(
        self,
        loc: Any = None,
        scale_diag: Any = None,
        scale_identity_multiplier: Any = None,
        skewness: Any = None,
        tailweight: Any = None,
        distribution: Distribution | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalLinearOperator",
    ) -> None:
        diagonal = diagonal_scale(loc, scale_diag, scale_identity_multiplier)
        warp, factor = self._warp(diagonal, skewness, tailweight, validate_args)
        stretch = AffineLinearOperator(loc, LinearOperatorDiag(diagonal * factor), validate_args)
        self._loc, self._scale = stretch.shift, LinearOperatorDiag(diagonal)
        base = distribution or _standard_normal(factor.dtype, allow_nan_stats)
        super().__init__(
            base, Chain([stretch, warp]), *_vector_sizes(self.loc, diagonal), validate_args, name
        )


class _StretchedVector(TransformedDistribution):
    """Independent copies of a standard distribution, each scaled and shifted."""

    loc = Stored()
    scale = Stored()

    def __init__(
        self,
        loc: Any = None,
        scale_diag: Any = None,
        scale_identity_multiplier: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        diagonal = diagonal_scale(loc, scale_diag, scale_identity_multiplier)
        stretch = AffineLinearOperator(loc, LinearOperatorDiag(diagonal), validate_args)
        self._loc, self._scale = stretch.shift, stretch.scale
        base = self._standard(ones([], diagonal.dtype.base_dtype), allow_nan_stats)
        super().__init__(
            base, stretch, *_vector_sizes(self.loc, diagonal), validate_args, name or type(self).__name__
        )

    def _standard(self, one: Tensor, allow_nan_stats: bool) -> Distribution:
        raise NotImplementedError

    def _everywhere(self, value: Tensor) -> Tensor:
        return raw.Fill(concat([self.batch_shape_tensor(), self.event_shape_tensor()], 0), value)

    def _mean(self) -> Tensor:
        return self.bijector.forward(self._everywhere(self.distribution.mean()))

    def _mode(self) -> Tensor:
        """Both standard distributions peak at zero."""
        return self.bijector.forward(self._everywhere(zeros([], self.dtype)))

    def _variance(self) -> Tensor:
        return self.distribution.variance() * raw.Square(self.scale.diag)

    def _covariance(self) -> Tensor:
        return matrix_diag(self._variance())


@with_defaults(name="VectorExponentialDiag")
class VectorExponentialDiag(_StretchedVector):
    def _standard(self, one: Tensor, allow_nan_stats: bool) -> Distribution:
        return Exponential(one, allow_nan_stats=allow_nan_stats)


@with_defaults(name="VectorLaplaceDiag")
class VectorLaplaceDiag(_StretchedVector):
    def _standard(self, one: Tensor, allow_nan_stats: bool) -> Distribution:
        return Laplace(0 * one, one, allow_nan_stats=allow_nan_stats)
