"""The Wishart distribution of covariance matrices."""

import math
from typing import Any

import numpy as np

from stillflow.api.array.diagonals import (
    matrix_band_part,
    matrix_diag_part,
    matrix_set_diag,
)
from stillflow.api.array.joining import concat
from stillflow.api.assertions import assert_less_equal
from stillflow.api.grouping import with_dependencies
from stillflow.api.linalg.operator import LinearOperatorLowerTriangular
from stillflow.api.math.products import matmul
from stillflow.api.random import random_gamma, random_normal
from stillflow.base import shapes
from stillflow.base.signatures import with_defaults
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.distributions.distribution import FULLY_REPARAMETERIZED, Distribution
from stillflow.frameworks.distributions.parametric import as_floats, other_seed
from stillflow.frameworks.distributions.stored import Stored
from stillflow.graph.basics import cast, shape_of
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_value
from stillflow.graph.tensor import Tensor


class _Wishart(Distribution):
    """With `cholesky_input_output_matrices`, samples and means are given as their Cholesky factors."""

    df = Stored()
    dimension = Stored()
    scale_operator = Stored()
    cholesky_input_output_matrices = Stored()

    def __init__(
        self,
        df: Any,
        scale: Any,
        cholesky_input_output_matrices: bool = False,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        self._df, given = as_floats(df=df, scale=scale)
        self._root = self._factor(given)
        self._scale_operator = LinearOperatorLowerTriangular(self._root)
        self._cholesky_input_output_matrices = cholesky_input_output_matrices
        self._dimension = cast(shape_of(given)[-1], given.dtype.base_dtype)
        known = constant_value(self.df < self.dimension)
        if known is not None and known.any():
            raise ValueError("The degrees of freedom cannot be fewer than the rows of the scale matrix.")
        if validate_args:
            self._df = with_dependencies([assert_less_equal(self.dimension, self.df)], self.df)
        super().__init__(
            given.dtype, FULLY_REPARAMETERIZED, validate_args, allow_nan_stats, None, [given], name
        )

    def _factor(self, scale: Tensor) -> Tensor:
        raise NotImplementedError

    def _full_scale(self) -> Tensor:
        return matmul(self._root, self._root, adjoint_b=True)

    def scale(self) -> Tensor:
        return self._root if self.cholesky_input_output_matrices else self._full_scale()

    def _batch_shape(self) -> TensorShape:
        return TensorShape(shapes.broadcast(self.df.static_shape, self._root[..., 0, 0].static_shape))

    def _batch_shape_tensor(self) -> Tensor:
        return raw.BroadcastArgs(shape_of(self.df), shape_of(self._root)[:-2])

    def _event_shape(self) -> TensorShape:
        return TensorShape([shapes.dim_at(self._root.static_shape, -1)] * 2)

    def _event_shape_tensor(self) -> Tensor:
        return shape_of(self._root)[-2:]

    def _halves(self) -> Tensor:
        """`(df - i) / 2` for each row: the arguments of the multivariate gamma function's factors."""
        return (raw.ExpandDims(self.df, -1) - cast(raw.Range(0, shape_of(self._root)[-1], 1), self.dtype)) / 2

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        """By Bartlett's decomposition."""
        sizes = concat([self.batch_shape_tensor(), self.event_shape_tensor()], 0)
        noise = random_normal(concat([[n], sizes], 0), dtype=self.dtype, seed=seed)
        squares = random_gamma(
            [n], raw.BroadcastTo(self._halves(), sizes[:-1]), 0.5, self.dtype, other_seed(seed)
        )
        factor = matmul(self._root, matrix_set_diag(matrix_band_part(noise, -1, 0), raw.Sqrt(squares)))
        return factor if self.cholesky_input_output_matrices else matmul(factor, factor, adjoint_b=True)

    def _log_det_scale(self) -> Tensor:
        return 2 * self.scale_operator.log_abs_determinant()

    def log_normalization(self, name: str = "log_normalization") -> Tensor:
        with self._name_scope(name):
            size = self.dimension
            gammas = size * (size - 1) / 4 * math.log(math.pi) + raw.Sum(raw.Lgamma(self._halves()), -1)
            return self.df / 2 * (self._log_det_scale() + size * math.log(2)) + gammas

    def mean_log_det(self, name: str = "mean_log_det") -> Tensor:
        with self._name_scope(name):
            return (
                raw.Sum(raw.Digamma(self._halves()), -1)
                + self.dimension * math.log(2)
                + self._log_det_scale()
            )

    def _log_prob(self, x: Tensor) -> Tensor:
        factor = x if self.cholesky_input_output_matrices else raw.Cholesky(x)
        trace = raw.Sum(raw.Square(self.scale_operator.solve(factor)), [-2, -1])
        half_log_det = raw.Sum(raw.Log(matrix_diag_part(factor)), -1)
        return (self.df - self.dimension - 1) * half_log_det - trace / 2 - self.log_normalization()

    def _entropy(self) -> Tensor:
        size = self.dimension
        return self.log_normalization() - (self.df - size - 1) / 2 * self.mean_log_det() + self.df * size / 2

    def _multiple(self, count: Tensor) -> Tensor:
        count = count[..., None, None]
        return (
            raw.Sqrt(count) * self._root
            if self.cholesky_input_output_matrices
            else count * self._full_scale()
        )

    def _mean(self) -> Tensor:
        return self._multiple(self.df)

    def _mode(self) -> Tensor:
        excess = self.df - self.dimension - 1
        return self._multiple(raw.SelectV2(excess < 0, np.nan * excess, excess))

    def _variance(self) -> Tensor:
        scale = self._full_scale()
        diagonal = matrix_diag_part(scale)
        variance = self.df[..., None, None] * (
            raw.Square(scale) + diagonal[..., None] * diagonal[..., None, :]
        )
        return raw.Cholesky(variance) if self.cholesky_input_output_matrices else variance

    def _stddev(self) -> Tensor:
        if self.cholesky_input_output_matrices:
            raise ValueError("There is no standard deviation of Cholesky factors.")
        return raw.Cholesky(self._variance())


@with_defaults(name="WishartCholesky")
class WishartCholesky(_Wishart):
    def _factor(self, scale: Tensor) -> Tensor:
        return matrix_band_part(scale, -1, 0)


@with_defaults(name="WishartFull")
class WishartFull(_Wishart):
    def _factor(self, scale: Tensor) -> Tensor:
        return raw.Cholesky(scale)
