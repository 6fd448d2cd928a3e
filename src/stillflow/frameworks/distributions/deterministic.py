"""Distributions with all their mass at one point."""

from typing import Any

from stillflow.api.array.creation import zeros
from stillflow.api.assertions import assert_non_negative
from stillflow.api.grouping import with_dependencies
from stillflow.base.signatures import with_defaults
from stillflow.frameworks.distributions.distribution import NOT_REPARAMETERIZED
from stillflow.frameworks.distributions.parametric import Parametric
from stillflow.frameworks.distributions.stored import Stored
from stillflow.graph.basics import cast
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


class _PointMass(Parametric):
    loc = Stored()
    atol = Stored()
    rtol = Stored()
    _reparameterization = NOT_REPARAMETERIZED

    def __init__(
        self,
        loc: Any,
        atol: Any = None,
        rtol: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        self._loc = convert_to_tensor(loc, name="loc")
        self.loc.shape.with_rank_at_least(self._event_rank)
        tolerances = [
            convert_to_tensor(0 if x is None else x, self.loc.dtype.base_dtype) for x in (atol, rtol)
        ]
        if validate_args:
            tolerances = [with_dependencies([assert_non_negative(x)], x) for x in tolerances]
        self._atol, self._rtol = tolerances
        self._slack = self.atol if rtol is None else self.atol + self.rtol * raw.Abs(self.loc)
        self._setup([self.loc], validate_args, allow_nan_stats, name or type(self).__name__)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return raw.BroadcastTo(self.loc, self._sample_sizes(n))

    def _prob(self, x: Tensor) -> Tensor:
        is_near = raw.Abs(x - self.loc) <= self._slack
        return cast(raw.All(is_near, -1) if self._event_rank else is_near, self.dtype)

    def _mean(self) -> Tensor:
        return raw.Identity(self.loc)

    _mode = _mean

    def _variance(self) -> Tensor:
        return raw.ZerosLike(self.loc)

    def _entropy(self) -> Tensor:
        return zeros(self.batch_shape_tensor(), self.dtype)


@with_defaults(name="Deterministic")
class Deterministic(_PointMass):
    def _cdf(self, x: Tensor) -> Tensor:
        return cast(x >= self.loc - self._slack, self.dtype)


@with_defaults(name="VectorDeterministic")
class VectorDeterministic(_PointMass):
    _event_rank = 1
