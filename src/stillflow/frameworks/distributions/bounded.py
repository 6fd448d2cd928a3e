"""Continuous distributions on an interval, a half line or the simplex."""

from typing import Any

from stillflow.api.array.diagonals import matrix_set_diag
from stillflow.api.assertions import assert_near, assert_positive
from stillflow.api.math.special import lbeta
from stillflow.api.random import random_gamma, random_uniform
from stillflow.frameworks.distributions.distribution import Distribution, RegisterKL
from stillflow.frameworks.distributions.parametric import Parametric, as_floats, other_seed
from stillflow.frameworks.distributions.stored import Stored
from stillflow.graph.basics import cast
from stillflow.graph.emit import raw
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


class Uniform(Parametric, Distribution):
    low = Stored()
    high = Stored()
    _scalar_parameters = ("low", "high")

    def __init__(
        self,
        low: Any = 0.0,
        high: Any = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        low, high = as_floats(low=low, high=high)
        self._low, self._high = self._setup([low, high], validate_args, allow_nan_stats, name, [high - low])

    def range(self, name: str = "range") -> Tensor:
        return raw.Sub(self.high, self.low, name=name)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return self.low + self.range() * random_uniform(self._sample_sizes(n), dtype=self.dtype, seed=seed)

    def _prob(self, x: Tensor) -> Tensor:
        return raw.SelectV2(
            raw.IsNan(x), x, cast((x >= self.low) & (x < self.high), self.dtype) / self.range()
        )

    def _cdf(self, x: Tensor) -> Tensor:
        return raw.Minimum(raw.Maximum((x - self.low) / self.range(), 0), 1)

    def _mean(self) -> Tensor:
        return (self.low + self.high) / 2

    def _variance(self) -> Tensor:
        return raw.Square(self.range()) / 12

    def _entropy(self) -> Tensor:
        return raw.Log(self.range())


class Gamma(Parametric, Distribution):
    concentration = Stored()
    rate = Stored()
    _scalar_parameters: tuple[str, ...] = ("concentration", "rate")

    def __init__(
        self,
        concentration: Any,
        rate: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Gamma",
    ) -> None:
        given = as_floats(concentration=concentration, rate=rate)
        self._concentration, self._rate = self._setup(given, validate_args, allow_nan_stats, name, given)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return random_gamma([n], self.concentration, self.rate, self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        shape, x = self.concentration, self._supported(x)
        return raw.Xlogy(shape - 1, x) - self.rate * x + shape * raw.Log(self.rate) - raw.Lgamma(shape)

    def _cdf(self, x: Tensor) -> Tensor:
        return raw.Igamma(self.concentration, self.rate * self._supported(x))

    def _mean(self) -> Tensor:
        return self.concentration / self.rate

    def _variance(self) -> Tensor:
        return self.concentration / raw.Square(self.rate)

    def _mode(self) -> Tensor:
        return self._where_defined(self.concentration > 1, (self.concentration - 1) / self.rate)

    def _entropy(self) -> Tensor:
        shape = self.concentration
        return shape - raw.Log(self.rate) + raw.Lgamma(shape) + (1 - shape) * raw.Digamma(shape)


@RegisterKL(Gamma, Gamma)
def _between_gammas(a: Gamma, b: Gamma, name: str | None = None) -> Tensor:
    own, other, ratio = a.concentration, b.concentration, b.rate / a.rate
    shapes = (own - other) * raw.Digamma(own) + raw.Lgamma(other) - raw.Lgamma(own)
    return shapes - other * raw.Log(ratio) + own * (ratio - 1)


class Exponential(Gamma):
    _scalar_parameters = ("rate",)

    def __init__(
        self, rate: Any, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "Exponential"
    ) -> None:
        super().__init__(1.0, rate, validate_args, allow_nan_stats, name)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return -raw.Log(self._open_uniform(n, seed)) / self.rate

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return -self.rate * x


class Chi2(Gamma):
    df = Stored()
    _scalar_parameters = ("df",)

    def __init__(
        self, df: Any, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "Chi2"
    ) -> None:
        (self._df,) = as_floats(df=df)
        super().__init__(self.df / 2, 0.5, validate_args, allow_nan_stats, name)


class Dirichlet(Parametric, Distribution):
    _event_rank = 1

    total_concentration = Stored()
    concentration = Stored()

    def __init__(
        self,
        concentration: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Dirichlet",
    ) -> None:
        given = as_floats(concentration=concentration)
        (self._concentration,) = self._setup(given, validate_args, allow_nan_stats, name, given)
        self._total_concentration = raw.Sum(self.concentration, -1)
        self._total = raw.ExpandDims(self.total_concentration, -1)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        parts = random_gamma([n], self.concentration, None, self.dtype, seed)
        return parts / raw.Sum(parts, -1, keep_dims=True)

    def _support_checks(self, x: Tensor) -> list[Operation]:
        is_whole = assert_near(raw.Sum(x, -1), 1.0, message="sample last-dimension must sum to `1`")
        return [*super()._support_checks(x), is_whole]

    def _log_prob(self, x: Tensor) -> Tensor:
        return raw.Sum(raw.Xlogy(self.concentration - 1, self._supported(x)), -1) - lbeta(self.concentration)

    def _mean(self) -> Tensor:
        return self.concentration / self._total

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self._mean()) / (self._total + 1)

    def _covariance(self) -> Tensor:
        return shares_covariance(self._mean(), 1 / (self._total + 1))

    def _mode(self) -> Tensor:
        excess = self.concentration - 1
        return self._where_defined(
            raw.All(excess > 0, -1, keep_dims=True), excess / raw.Sum(excess, -1, keep_dims=True)
        )

    def _mean_log(self) -> Tensor:
        return raw.Digamma(self.concentration) - raw.Digamma(self._total)

    def _entropy(self) -> Tensor:
        return lbeta(self.concentration) - raw.Sum((self.concentration - 1) * self._mean_log(), -1)


def shares_covariance(shares: Tensor, factor: Any) -> Tensor:
    """`factor` times the covariance of a one-hot vector whose mean is `shares`."""
    scaled = shares * factor
    return matrix_set_diag(-raw.ExpandDims(scaled, -1) * raw.ExpandDims(shares, -2), scaled * (1 - shares))


@RegisterKL(Dirichlet, Dirichlet)
def _between_dirichlets(a: Dirichlet, b: Dirichlet, name: str | None = None) -> Tensor:
    drift = raw.Sum((a.concentration - b.concentration) * a._mean_log(), -1)
    return drift + lbeta(b.concentration) - lbeta(a.concentration)


class Beta(Parametric, Distribution):
    total_concentration = Stored()
    concentration1 = Stored()
    concentration0 = Stored()
    _scalar_parameters = ("concentration1", "concentration0")

    def __init__(
        self,
        concentration1: Any = None,
        concentration0: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        given = as_floats(concentration1=concentration1, concentration0=concentration0)
        self._concentration1, self._concentration0 = self._setup(
            given, validate_args, allow_nan_stats, name, given
        )
        self._total_concentration = self.concentration1 + self.concentration0
        self._pair = Dirichlet(
            raw.Pack([self._spread(self.concentration1), self._spread(self.concentration0)], axis=-1)
        )

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        hits = random_gamma([n], self._spread(self.concentration1), None, self.dtype, seed)
        misses = random_gamma([n], self._spread(self.concentration0), None, self.dtype, other_seed(seed))
        return hits / (hits + misses)

    def _support_checks(self, x: Tensor) -> list[Operation]:
        return [
            assert_positive(x, message="sample must be positive"),
            assert_positive(1 - x, message="sample must be less than `1`."),
        ]

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._pair.log_prob(raw.Pack([self._supported(x), 1 - x], axis=-1))

    def _cdf(self, x: Tensor) -> Tensor:
        ones = raw.OnesLike(self._spread(x))
        return raw.Betainc(self.concentration1 * ones, self.concentration0 * ones, x * ones)

    def _mean(self) -> Tensor:
        return self.concentration1 / self.total_concentration

    def _variance(self) -> Tensor:
        return self._pair.variance()[..., 0]

    def _mode(self) -> Tensor:
        has_peak = (self.concentration1 > 1) & (self.concentration0 > 1)
        return self._where_defined(has_peak, (self.concentration1 - 1) / (self.total_concentration - 2))

    def _entropy(self) -> Tensor:
        return self._pair.entropy()


RegisterKL(Beta, Beta)(lambda a, b, name=None: _between_dirichlets(a._pair, b._pair))
