"""Distributions of whole numbers: events, successes and failures."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.array.joining import stack
from stillflow.api.assertions import assert_less_equal, assert_non_negative
from stillflow.api.grouping import with_dependencies
from stillflow.api.random import random_gamma, random_poisson
from stillflow.base.signatures import with_defaults
from stillflow.frameworks.distributions.compound import MixtureSameFamily
from stillflow.frameworks.distributions.discrete import Categorical, Discrete, Multinomial, logits_and_probs
from stillflow.frameworks.distributions.distribution import Distribution
from stillflow.frameworks.distributions.parametric import as_floats, other_seed
from stillflow.frameworks.distributions.special_math import ndtri
from stillflow.frameworks.distributions.stored import Stored
from stillflow.graph.basics import cast
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


class Poisson(Discrete, Distribution):
    rate = Stored()
    log_rate = Stored()

    def __init__(
        self,
        rate: Any = None,
        log_rate: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Poisson",
    ) -> None:
        if (rate is None) == (log_rate is None):
            raise ValueError("Must specify exactly one of `rate` and `log_rate`.")
        given = as_floats(rate=raw.Exp(log_rate) if rate is None else rate)
        (self._rate,) = self._setup(given, validate_args, allow_nan_stats, name, given)
        (self._log_rate,) = as_floats(log_rate=raw.Log(self.rate) if log_rate is None else log_rate)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return random_poisson(self.rate, [n], self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._supported(x) * self.log_rate - raw.Lgamma(x + 1) - self.rate

    def _cdf(self, x: Tensor) -> Tensor:
        return raw.Igammac(1 + self._supported(x), self.rate)

    def _mean(self) -> Tensor:
        return raw.Identity(self.rate)

    _variance = _mean

    def _mode(self) -> Tensor:
        return raw.Floor(self.rate)


class _Trials(Discrete):
    """Each trial succeeds with the chance `probs`."""

    logits = Stored()
    probs = Stored()
    total_count = Stored()

    def __init__(
        self,
        total_count: Any,
        logits: Any = None,
        probs: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        self._logits, self._probs = logits_and_probs(logits, probs, validate_args, of_classes=False)
        _, count = as_floats(logits=self.logits, total_count=total_count)
        if validate_args:
            count = with_dependencies([assert_non_negative(count)], count)
        _, self._total_count = self._setup(
            [self.logits, count], validate_args, allow_nan_stats, name or type(self).__name__
        )

    def _log_chance(self, successes: Tensor, failures: Tensor) -> Tensor:
        """Of one sequence of trials. What cannot happen adds nothing if it did not."""
        of_successes = raw.MulNoNan(raw.Softplus(-self.logits), successes)
        return -of_successes - raw.MulNoNan(raw.Softplus(self.logits), failures)

    def _beta_cdf(self, a: Tensor, b: Tensor) -> Tensor:
        unit = raw.OnesLike(self._spread(a + b))
        return raw.Betainc(a * unit, b * unit, raw.Sigmoid(-self.logits) * unit)


@with_defaults(name="Binomial")
class Binomial(_Trials, Distribution):
    """The number of successes in `total_count` trials."""

    def _support_checks(self, x: Tensor) -> list[Operation]:
        return [*super()._support_checks(x), assert_less_equal(x, self.total_count)]

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        outcomes = stack([self._spread(self.probs), self._spread(1 - self.probs)], -1)
        return Multinomial(self._spread(self.total_count), probs=outcomes).sample([n], seed)[..., 0]

    def _log_prob(self, x: Tensor) -> Tensor:
        failures = self.total_count - self._supported(x)
        orders = raw.Lgamma(self.total_count + 1) - raw.Lgamma(x + 1) - raw.Lgamma(failures + 1)
        return orders + self._log_chance(x, failures)

    def _cdf(self, x: Tensor) -> Tensor:
        is_inside = (x >= 0) & (x < self.total_count)
        within = self._beta_cdf(raw.SelectV2(is_inside, self.total_count - x, 1), raw.Maximum(x, 0) + 1)
        return raw.SelectV2(is_inside, within, cast(x >= 0, self.dtype))

    def _mean(self) -> Tensor:
        return self.total_count * self.probs

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self.probs)

    def _mode(self) -> Tensor:
        return raw.Floor((self.total_count + 1) * self.probs)


@with_defaults(name="NegativeBinomial")
class NegativeBinomial(_Trials, Distribution):
    """The number of successes before `total_count` failures."""

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        rates = random_gamma([n], self.total_count, raw.Exp(-self.logits), self.dtype, seed)
        return random_poisson(rates, [], self.dtype, other_seed(seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        count, x = self.total_count, self._supported(x)
        return raw.Lgamma(count + x) - raw.Lgamma(x + 1) - raw.Lgamma(count) + self._log_chance(x, count)

    def _cdf(self, x: Tensor) -> Tensor:
        return self._beta_cdf(self.total_count, self._supported(x) + 1)

    def _mean(self) -> Tensor:
        return self.total_count * raw.Exp(self.logits)

    def _variance(self) -> Tensor:
        return self._mean() / raw.Sigmoid(-self.logits)

    def _mode(self) -> Tensor:
        return raw.Floor(raw.Relu(self.total_count - 1) * raw.Exp(self.logits))


class Geometric(_Trials, Distribution):
    """The number of failures before a success."""

    def __init__(
        self,
        logits: Any = None,
        probs: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Geometric",
    ) -> None:
        super().__init__(1.0, logits, probs, validate_args, allow_nan_stats, name)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return raw.Floor(raw.Log(self._open_uniform(n, seed)) / -raw.Softplus(self.logits))

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._log_chance(self.total_count, raw.Floor(self._supported(x)))

    def _cdf(self, x: Tensor) -> Tensor:
        trials = raw.Relu(raw.Floor(self._supported(x)) + 1)
        return -raw.Expm1(-raw.MulNoNan(raw.Softplus(self.logits), trials))

    def _mean(self) -> Tensor:
        return raw.Exp(-self.logits)

    def _variance(self) -> Tensor:
        return self._mean() / self.probs

    def _mode(self) -> Tensor:
        return raw.ZerosLike(self.probs)

    def _entropy(self) -> Tensor:
        return -self._log_chance(self.total_count, self._mean())


def _normal_at(loc: Any, scale: Any, standard: Any) -> Tensor:
    loc, scale = as_floats(loc=loc, scale=scale)
    points = cast(convert_to_tensor(standard), loc.dtype.base_dtype)
    return raw.ExpandDims(loc, -1) + raw.ExpandDims(scale, -1) * points


def quadrature_scheme_lognormal_gauss_hermite(
    loc: Any, scale: Any, quadrature_size: int, validate_args: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The logarithms of points, and weights, with which a sum stands for a log-normal mean."""
    with name_scope(name, "lognormal_gauss_hermite", [loc, scale]):
        points, weights = np.polynomial.hermite_e.hermegauss(quadrature_size)
        grid = _normal_at(loc, scale, points)
        return grid, convert_to_tensor((weights / weights.sum()).astype(grid.dtype.numpy))


def quadrature_scheme_lognormal_quantiles(
    loc: Any, scale: Any, quadrature_size: int, validate_args: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "lognormal_quantiles", [loc, scale]):
        edges = raw.Exp(_normal_at(loc, scale, ndtri(np.linspace(0, 1, quadrature_size + 3)[1:-1])))
        grid = (edges[..., :-1] + edges[..., 1:]) / 2
        return grid, convert_to_tensor(np.full(quadrature_size, 1 / quadrature_size, grid.dtype.numpy))


class PoissonLogNormalQuadratureCompound(MixtureSameFamily, Distribution):
    """A Poisson distribution whose rate is random, as a mixture over a few rates."""

    loc = Stored()
    scale = Stored()
    quadrature_size = Stored()
    distribution = Stored()

    def __init__(
        self,
        loc: Any,
        scale: Any,
        quadrature_size: int = 8,
        quadrature_fn: Callable[..., Any] = quadrature_scheme_lognormal_quantiles,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "PoissonLogNormalQuadratureCompound",
    ) -> None:
        self._loc, self._scale = as_floats(loc=loc, scale=scale)
        self._quadrature_size = quadrature_size
        # As in 1.15, either scheme's points are taken for logarithms, though the quantiles are not.
        rates, weights = quadrature_fn(self.loc, self.scale, quadrature_size, validate_args)
        self._distribution = Poisson(log_rate=rates, validate_args=validate_args)
        super().__init__(Categorical(probs=weights), self.distribution, validate_args, allow_nan_stats, name)
