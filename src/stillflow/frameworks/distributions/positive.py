"""More distributions on the half line."""

import math
from typing import Any

import numpy as np

from stillflow.api.random import random_gamma, random_normal
from stillflow.frameworks.distributions.distribution import Distribution
from stillflow.frameworks.distributions.parametric import Parametric, as_floats
from stillflow.frameworks.distributions.special_math import HALF_LOG_TWO_PI, ndtri
from stillflow.frameworks.distributions.stored import Stored
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


class HalfNormal(Parametric, Distribution):
    scale = Stored()
    _scalar_parameters = ("scale",)

    def __init__(
        self, scale: Any, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "HalfNormal"
    ) -> None:
        given = as_floats(scale=scale)
        (self._scale,) = self._setup(given, validate_args, allow_nan_stats, name, given)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return raw.Abs(random_normal(self._sample_sizes(n), dtype=self.dtype, seed=seed) * self.scale)

    def _log_prob(self, x: Tensor) -> Tensor:
        inside = -0.5 * raw.Square(x / self.scale) - raw.Log(self.scale / 2) - HALF_LOG_TWO_PI
        return raw.SelectV2(x < 0, -np.inf * raw.OnesLike(inside), inside)

    def _cdf(self, x: Tensor) -> Tensor:
        return raw.Erf(raw.Relu(x) / self.scale * math.sqrt(0.5))

    def _quantile(self, p: Tensor) -> Tensor:
        return self.scale * ndtri((p + 1) / 2)

    def _mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    def _variance(self) -> Tensor:
        return raw.Square(self.scale) * (1 - 2 / math.pi)

    def _mode(self) -> Tensor:
        return raw.ZerosLike(self.scale)

    def _entropy(self) -> Tensor:
        return raw.Log(self.scale / 2) + HALF_LOG_TWO_PI + 0.5


class InverseGamma(Parametric, Distribution):
    concentration = Stored()
    rate = Stored()
    _scalar_parameters = ("concentration", "rate")

    def __init__(
        self,
        concentration: Any,
        rate: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "InverseGamma",
    ) -> None:
        given = as_floats(concentration=concentration, rate=rate)
        self._concentration, self._rate = self._setup(given, validate_args, allow_nan_stats, name, given)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return 1 / random_gamma([n], self.concentration, self.rate, self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        shape, x = self.concentration, self._supported(x)
        return shape * raw.Log(self.rate) - raw.Lgamma(shape) - (shape + 1) * raw.Log(x) - self.rate / x

    def _cdf(self, x: Tensor) -> Tensor:
        return raw.Igammac(self.concentration, self.rate / self._supported(x))

    def _mean(self) -> Tensor:
        return self._where_defined(self.concentration > 1, self.rate / (self.concentration - 1))

    def _variance(self) -> Tensor:
        shape = self.concentration
        return self._where_defined(shape > 2, raw.Square(self.rate / (shape - 1)) / (shape - 2))

    def _mode(self) -> Tensor:
        return self.rate / (self.concentration + 1)

    def _entropy(self) -> Tensor:
        shape = self.concentration
        return shape + raw.Log(self.rate) + raw.Lgamma(shape) - (1 + shape) * raw.Digamma(shape)
