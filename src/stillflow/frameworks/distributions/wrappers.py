"""Distributions that present another: rounded, with its batch reshaped, or fed its own samples."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.array.creation import zeros
from stillflow.api.array.joining import concat
from stillflow.api.assertions import assert_equal, assert_positive
from stillflow.api.grouping import with_dependencies
from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.distributions.distribution import NOT_REPARAMETERIZED, Distribution
from stillflow.frameworks.distributions.stored import Stored
from stillflow.graph.basics import shape_of, size_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


class _Wrapper(Distribution):
    def _wrap(self, inner: Distribution, validate_args: bool, name: str, kind: Any = None) -> None:
        self._inner = inner
        kind = kind or inner.reparameterization_type
        super().__init__(
            inner.dtype, kind, validate_args, inner.allow_nan_stats, None, inner._graph_parents, name
        )

    def _batch_shape(self) -> TensorShape:
        return self._inner.batch_shape

    def _batch_shape_tensor(self) -> Tensor:
        return self._inner.batch_shape_tensor()

    def _event_shape(self) -> TensorShape:
        return self._inner.event_shape

    def _event_shape_tensor(self) -> Tensor:
        return self._inner.event_shape_tensor()


class QuantizedDistribution(_Wrapper, Distribution):
    """The ceiling of a sample, clipped to `low` and `high`."""

    distribution = Stored()
    low = Stored()
    high = Stored()

    def __init__(
        self,
        distribution: Distribution,
        low: Any = None,
        high: Any = None,
        validate_args: bool = False,
        name: str = "QuantizedDistribution",
    ) -> None:
        self._distribution = distribution
        self._low, self._high = (
            None if x is None else convert_to_tensor(x, distribution.dtype) for x in (low, high)
        )
        if validate_args and low is not None and high is not None:
            self._low = with_dependencies([assert_positive(self.high - self.low)], self.low)
        self._wrap(distribution, validate_args, name, NOT_REPARAMETERIZED)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        drawn = raw.Ceil(self.distribution.sample([n], seed))
        if self.low is not None:
            drawn = raw.Maximum(drawn, self.low)
        return drawn if self.high is None else raw.Minimum(drawn, self.high)

    def _clipped(
        self, function: Callable[[Tensor], Tensor], whole: Tensor, below: float, above: float
    ) -> Tensor:
        result = function(whole)
        if self.low is not None:
            result = raw.SelectV2(
                whole < self.low, raw.Fill(shape_of(result), result.dtype.numpy.type(below)), result
            )
        if self.high is not None:
            result = raw.SelectV2(whole < self.high, result, above)
        return result

    def _cdf(self, y: Tensor) -> Tensor:
        return self._clipped(self.distribution.cdf, raw.Floor(y), 0, 1)

    def _log_cdf(self, y: Tensor) -> Tensor:
        return self._clipped(self.distribution.log_cdf, raw.Floor(y), -np.inf, 0)

    def _survival_function(self, y: Tensor) -> Tensor:
        return self._clipped(self.distribution.survival_function, raw.Ceil(y), 1, 0)

    def _log_survival_function(self, y: Tensor) -> Tensor:
        return self._clipped(self.distribution.log_survival_function, raw.Ceil(y), 0, -np.inf)

    def _log_prob(self, y: Tensor) -> Tensor:
        """A difference within the smaller tail, where it keeps its digits."""
        if self.validate_args:
            y = with_dependencies(
                [assert_equal(y, raw.Floor(y), message="Samples must be whole numbers.")], y
            )
        up_to, beyond = self._log_cdf(y), self._log_survival_function(y)
        is_right = beyond < up_to
        outer = raw.SelectV2(is_right, self._log_survival_function(y - 1), up_to)
        inner = raw.SelectV2(is_right, beyond, self._log_cdf(y - 1))
        return raw.SelectV2(raw.IsInf(outer), outer, outer + raw.Log(-raw.Expm1(inner - outer)))


class BatchReshape(_Wrapper, Distribution):
    distribution = Stored()

    def __init__(
        self,
        distribution: Distribution,
        batch_shape: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        self._distribution = distribution
        # Reshaping zeros works out a size of -1, and checks the rest.
        self._batch = raw.Reshape(zeros(distribution.batch_shape_tensor()), batch_shape)
        self._wrap(distribution, validate_args, name or f"BatchReshape{type(distribution).__name__}")

    def _batch_shape(self) -> TensorShape:
        return self._batch.shape

    def _batch_shape_tensor(self) -> Tensor:
        return shape_of(self._batch)

    def _reshaped(self, x: Tensor, leading: Any) -> Tensor:
        """The axes of `x` are the `leading` ones, the inner batch's, and any others."""
        start = size_of(convert_to_tensor(leading, dtypes.int32)) + size_of(
            self.distribution.batch_shape_tensor()
        )
        return raw.Reshape(x, concat([leading, self.batch_shape_tensor(), shape_of(x)[start:]], 0))

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return self._reshaped(self.distribution.sample([n], seed), [n])

    def _compute(self, quantity: str, *value: Tensor, **kwargs: Any) -> Tensor:
        if quantity.endswith("shape_tensor"):
            return super()._compute(quantity)
        method = getattr(self.distribution, quantity)
        if not value:
            return self._reshaped(method(), zeros([0], dtypes.int32))
        event = self.event_shape_tensor()
        own = concat([self.batch_shape_tensor(), event], 0)
        sizes = raw.BroadcastArgs(shape_of(value[0]), own)
        leading = sizes[: size_of(sizes) - size_of(own)]
        inner = concat([leading, self.distribution.batch_shape_tensor(), event], 0)
        return self._reshaped(method(raw.Reshape(raw.BroadcastTo(value[0], sizes), inner)), leading)


class Autoregressive(_Wrapper, Distribution):
    """`distribution_fn(x)` gives a distribution in which each element depends on the earlier ones of `x`."""

    distribution_fn = Stored()
    sample0 = Stored()
    num_steps = Stored()
    distribution0 = Stored()

    def __init__(
        self,
        distribution_fn: Callable[..., Distribution],
        sample0: Any = None,
        num_steps: int | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Autoregressive",
    ) -> None:
        self._distribution_fn, self._sample0 = distribution_fn, sample0
        self._distribution0 = distribution_fn() if sample0 is None else distribution_fn(sample0)
        self._num_steps = self.distribution0.event_shape.num_elements() if num_steps is None else num_steps
        if not self.num_steps or self.num_steps < 1:
            raise ValueError("num_steps must be at least 1, and be given if the event's size is unknown.")
        self._wrap(self.distribution0, validate_args, name)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        # Every step must draw the same noise, so that the elements that are settled stay as they are.
        seed = int(np.random.randint(2**31 - 1)) if seed is None else seed
        drawn = self.distribution0.sample([n], seed)
        for _ in range(self.num_steps):
            drawn = self.distribution_fn(drawn).sample(seed=seed)
        return drawn

    def _log_prob(self, x: Tensor) -> Tensor:
        return self.distribution_fn(x).log_prob(x)
