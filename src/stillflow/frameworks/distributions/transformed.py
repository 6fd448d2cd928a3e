"""The distribution of a bijector's results."""

from collections.abc import Callable
from typing import Any

from stillflow.api.array.creation import zeros
from stillflow.api.array.joining import concat, stack
from stillflow.api.math.reductions import reduce_logsumexp
from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.distributions.bijectors.bijector import Bijector
from stillflow.frameworks.distributions.bijectors.elementwise import Identity
from stillflow.frameworks.distributions.distribution import ConditionalDistribution, Distribution
from stillflow.frameworks.distributions.stored import Stored
from stillflow.frameworks.distributions.util import rotate_transpose
from stillflow.graph.basics import cast, size_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_shape
from stillflow.graph.tensor import Tensor


def _override(sizes: Any, own: TensorShape, what: str) -> Tensor:
    given = convert_to_tensor(() if sizes is None else sizes, dtypes.int32)
    if given.shape.with_rank(1).num_elements() != 0 and own.ndims:
        raise ValueError(f"Only a distribution with a scalar {what} can be given another {what}_shape.")
    return given


def _of_inverse(quantity: str) -> Callable[..., Tensor]:
    def method(
        self: "TransformedDistribution",
        y: Tensor,
        bijector_kwargs: Any = None,
        distribution_kwargs: Any = None,
    ) -> Tensor:
        self._require_scalar_map(quantity)
        x = self.bijector.inverse(y, **bijector_kwargs or {})
        return getattr(self.distribution, quantity)(x, **distribution_kwargs or {})

    return method


class TransformedDistribution(Distribution):
    """`batch_shape` and `event_shape` make independent copies of a scalar `distribution` first."""

    distribution = Stored()
    bijector = Stored()

    def __init__(
        self,
        distribution: Distribution,
        bijector: Bijector | None = None,
        batch_shape: Any = None,
        event_shape: Any = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self._distribution, self._bijector = distribution, bijector or Identity(validate_args)
        self._override_batch_shape = _override(batch_shape, distribution.batch_shape, "batch")
        self._override_event_shape = _override(event_shape, distribution.event_shape, "event")
        self._repeats_events = self._override_event_shape.static_shape != (0,)
        super().__init__(
            distribution.dtype,
            distribution.reparameterization_type,
            validate_args,
            distribution.allow_nan_stats,
            None,
            distribution._graph_parents + self.bijector.graph_parents,
            name or ("" if bijector is None else bijector.name) + distribution.name,
        )

    def _batch_shape(self) -> TensorShape:
        return TensorShape(constant_shape(self._override_batch_shape)).concatenate(
            self.distribution.batch_shape
        )

    def _batch_shape_tensor(self) -> Tensor:
        return concat([self._override_batch_shape, self.distribution.batch_shape_tensor()], 0)

    def _base_event_sizes(self) -> Tensor:
        return concat([self._override_event_shape, self.distribution.event_shape_tensor()], 0)

    def _event_shape(self) -> TensorShape:
        repeats = TensorShape(constant_shape(self._override_event_shape))
        return self.bijector.forward_event_shape(repeats.concatenate(self.distribution.event_shape))

    def _event_shape_tensor(self) -> Tensor:
        return self.bijector.forward_event_shape_tensor(self._base_event_sizes())

    def _transformed_sample(
        self, sizes: Tensor, seed: int | None, bijector_kwargs: Any = None, distribution_kwargs: Any = None
    ) -> Tensor:
        repeats, conditions = self._override_event_shape, distribution_kwargs or {}
        batch = concat([sizes, self._override_batch_shape], 0)
        if self._repeats_events and self.distribution.batch_shape.ndims != 0:
            # The base's batch ends each of its samples, and the repeats belong after that.
            drawn = self.distribution.sample(concat([repeats, batch], 0), seed, **conditions)
            x = rotate_transpose(drawn, -size_of(repeats))
        else:
            x = self.distribution.sample(concat([batch, repeats], 0), seed, **conditions)
        return self.bijector.forward(x, **bijector_kwargs or {})

    def _sample_n(self, n: Tensor, seed: int | None = None, **kwargs: Any) -> Tensor:
        return self._transformed_sample(stack([n]), seed, **kwargs)

    def _call_sample_n(self, sample_shape: Any, seed: int | None, name: str, **kwargs: Any) -> Tensor:
        """Transforms last, so that the bijector knows the very tensor that the program gets."""
        if type(self)._sample_n is not TransformedDistribution._sample_n:
            return super()._call_sample_n(sample_shape, seed, name, **kwargs)
        with self._name_scope(name, [sample_shape]):
            sizes, _ = self._expand_sample_shape_to_vector(sample_shape, "sample_shape")
            return self._set_sample_static_shape(self._transformed_sample(sizes, seed, **kwargs), sizes)

    def _base_log_prob(self, x: Tensor, conditions: dict[str, Any]) -> Tensor:
        if not self._repeats_events:
            return self.distribution.log_prob(x, **conditions)
        # With the repeats' axes in front, the base's batch lines up with the last ones.
        count = size_of(self._override_event_shape)
        whole = x + zeros(
            concat([self.distribution.batch_shape_tensor(), self._override_event_shape], 0),
            x.dtype.base_dtype,
        )
        return raw.Sum(
            self.distribution.log_prob(rotate_transpose(whole, count), **conditions), raw.Range(0, count, 1)
        )

    def _log_prob(self, y: Tensor, bijector_kwargs: Any = None, distribution_kwargs: Any = None) -> Tensor:
        sources = self.bijector.inverse(y, **bijector_kwargs or {})
        rank = (
            size_of(self.event_shape_tensor()) if self.event_shape.ndims is None else self.event_shape.ndims
        )
        stretches = self.bijector.inverse_log_det_jacobian(y, rank, **bijector_kwargs or {})
        pairs = [(sources, stretches)] if self.bijector._is_injective else zip(sources, stretches)
        parts = [self._base_log_prob(x, distribution_kwargs or {}) + stretch for x, stretch in pairs]
        return parts[0] if len(parts) == 1 else reduce_logsumexp(stack(parts), 0)

    def _require_scalar_map(self, quantity: str) -> None:
        if self._repeats_events or not self.bijector._is_injective:
            raise NotImplementedError(
                f"{quantity} needs the base's own event shape and an injective bijector."
            )

    _cdf, _log_cdf = _of_inverse("cdf"), _of_inverse("log_cdf")
    _survival_function = _of_inverse("survival_function")
    _log_survival_function = _of_inverse("log_survival_function")

    def _quantile(self, p: Tensor) -> Tensor:
        self._require_scalar_map("quantile")
        return self.bijector.forward(self.distribution.quantile(p))

    def _entropy(self) -> Tensor:
        if not self.bijector.is_constant_jacobian or not self.bijector._is_injective:
            raise NotImplementedError("entropy is not implemented: the bijector's Jacobian is not constant.")
        event = self._base_event_sizes()
        anywhere = zeros(concat([self.batch_shape_tensor(), event], 0), self.dtype)
        base = self.distribution.entropy() * cast(raw.Prod(self._override_event_shape, 0), self.dtype)
        stretch = self.bijector.forward_log_det_jacobian(anywhere, size_of(event))
        return base + stretch + zeros(self.batch_shape_tensor(), self.dtype)


class ConditionalTransformedDistribution(ConditionalDistribution, TransformedDistribution):
    """Its methods take `bijector_kwargs` and `distribution_kwargs`."""
