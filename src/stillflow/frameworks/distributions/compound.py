"""Distributions made of others: independent ones taken together, and mixtures."""

from collections.abc import Sequence
from typing import Any

from stillflow.api.array.creation import one_hot
from stillflow.api.array.joining import concat, stack
from stillflow.api.math.reductions import reduce_logsumexp
from stillflow.api.nn.activations import log_softmax
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.distributions.discrete import Categorical
from stillflow.frameworks.distributions.distribution import (
    NOT_REPARAMETERIZED,
    Distribution,
    RegisterKL,
    kl_divergence,
)
from stillflow.frameworks.distributions.parametric import other_seed
from stillflow.frameworks.distributions.stored import Stored
from stillflow.graph.basics import cast
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_value
from stillflow.graph.tensor import Tensor


def _known_rank(shape: TensorShape, what: str) -> int:
    if shape.ndims is None:
        raise ValueError(f"The rank of {what} must be known while the graph is built.")
    return shape.ndims


class Independent(Distribution):
    """Takes the last batch axes of `distribution` as part of the event."""

    reinterpreted_batch_ndims = Stored()
    distribution = Stored()

    def __init__(
        self,
        distribution: Distribution,
        reinterpreted_batch_ndims: Any = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self._distribution, inner = distribution, distribution
        if reinterpreted_batch_ndims is None:
            reinterpreted_batch_ndims = max(_known_rank(inner.batch_shape, "the batch") - 1, 0)
        if (count := constant_value(convert_to_tensor(reinterpreted_batch_ndims))) is None:
            raise ValueError("reinterpreted_batch_ndims must be known while the graph is built.")
        self._reinterpreted_batch_ndims = moved = int(count)
        inner.batch_shape.with_rank_at_least(moved)
        self._kept: slice = slice(-moved or None)
        self._moved: slice = slice(-moved, None) if moved else slice(0)
        name = name or f"Independent{type(inner).__name__}"
        super().__init__(
            inner.dtype,
            inner.reparameterization_type,
            validate_args,
            inner.allow_nan_stats,
            None,
            inner._graph_parents,
            name,
        )

    def _summed(self, x: Tensor) -> Tensor:
        return raw.Sum(x, raw.Range(-self.reinterpreted_batch_ndims, 0, 1))

    def _batch_shape(self) -> TensorShape:
        return self.distribution.batch_shape[self._kept]

    def _batch_shape_tensor(self) -> Tensor:
        return self.distribution.batch_shape_tensor()[self._kept]

    def _event_shape(self) -> TensorShape:
        moved = self.distribution.batch_shape[self._moved].with_rank(self.reinterpreted_batch_ndims)
        return moved.concatenate(self.distribution.event_shape)

    def _event_shape_tensor(self) -> Tensor:
        return concat(
            [self.distribution.batch_shape_tensor()[self._moved], self.distribution.event_shape_tensor()], 0
        )

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return self.distribution.sample([n], seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._summed(self.distribution.log_prob(x))

    def _entropy(self) -> Tensor:
        return self._summed(self.distribution.entropy())

    def _mean(self) -> Tensor:
        return self.distribution.mean()

    def _variance(self) -> Tensor:
        return self.distribution.variance()

    def _mode(self) -> Tensor:
        return self.distribution.mode()


@RegisterKL(Independent, Independent)
def _between_independents(a: Independent, b: Independent, name: str | None = None) -> Tensor:
    if a.reinterpreted_batch_ndims != b.reinterpreted_batch_ndims or not a.event_shape.is_compatible_with(
        b.event_shape
    ):
        raise ValueError(f"Event shapes do not match: {a.event_shape} and {b.event_shape}.")
    return a._summed(kl_divergence(a.distribution, b.distribution))


class _Mixture(Distribution):
    """Its components' values lie along an axis between the batch's axes and the event's."""

    def _mix(self, choice: Categorical, component: Distribution, *options: Any) -> None:
        if not isinstance(choice, Categorical):
            raise TypeError(f"The mixing distribution must be a Categorical, not {choice!r}.")
        self._choice, self._component = choice, component
        self._axis = -1 - _known_rank(component.event_shape, "the components' event")
        validate_args, allow_nan_stats, name = options
        super().__init__(
            component.dtype,
            NOT_REPARAMETERIZED,
            validate_args,
            allow_nan_stats,
            None,
            choice._graph_parents,
            name,
        )

    def _of_components(self, method: str, *arguments: Any) -> Tensor:
        raise NotImplementedError

    def _event_shape(self) -> TensorShape:
        return self._component.event_shape

    def _event_shape_tensor(self) -> Tensor:
        return self._component.event_shape_tensor()

    def _weighted(self, weights: Tensor, values: Tensor) -> Tensor:
        for _ in range(-1 - self._axis):
            weights = raw.ExpandDims(weights, -1)
        return raw.Sum(cast(weights, values.dtype) * values, self._axis)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        choice = Categorical(
            self._choice.logits
            + raw.ExpandDims(raw.Fill(self.batch_shape_tensor(), self._choice.logits.dtype.numpy.type(0)), -1)
        )
        chosen = one_hot(choice.sample([n], other_seed(seed)), choice.event_size)
        return self._weighted(chosen, self._of_components("sample", [n], seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        return reduce_logsumexp(self._of_components("log_prob", x) + log_softmax(self._choice.logits), -1)

    def _log_cdf(self, x: Tensor) -> Tensor:
        return reduce_logsumexp(self._of_components("log_cdf", x) + log_softmax(self._choice.logits), -1)

    def _mean(self) -> Tensor:
        return self._weighted(self._choice.probs, self._of_components("mean"))

    def _variance(self) -> Tensor:
        offsets = self._of_components("mean") - raw.ExpandDims(self._mean(), self._axis)
        return self._weighted(self._choice.probs, self._of_components("variance") + raw.Square(offsets))

    def _covariance(self) -> Tensor:
        if self._axis != -2:
            raise NotImplementedError("covariance is only implemented for mixtures of vectors.")
        offsets = self._of_components("mean") - raw.ExpandDims(self._mean(), -2)
        each = self._of_components("covariance") + offsets[..., None] * offsets[..., None, :]
        return raw.Sum(self._choice.probs[..., None, None] * each, -3)


class MixtureSameFamily(_Mixture, Distribution):
    mixture_distribution = Stored()
    components_distribution = Stored()

    def __init__(
        self,
        mixture_distribution: Categorical,
        components_distribution: Distribution,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MixtureSameFamily",
    ) -> None:
        self._mixture_distribution, self._components_distribution = (
            mixture_distribution,
            components_distribution,
        )
        self._mix(mixture_distribution, components_distribution, validate_args, allow_nan_stats, name)

    def _batch_shape(self) -> TensorShape:
        return self._component.batch_shape[:-1]

    def _batch_shape_tensor(self) -> Tensor:
        return self._component.batch_shape_tensor()[:-1]

    def _of_components(self, method: str, *arguments: Any) -> Tensor:
        if method.startswith("log_"):
            arguments = (raw.ExpandDims(arguments[0], self._axis),)
        return getattr(self._component, method)(*arguments)


class Mixture(_Mixture, Distribution):
    cat = Stored()
    components = Stored()
    num_components = Stored()

    def __init__(
        self,
        cat: Categorical,
        components: Sequence[Distribution],
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        use_static_graph: bool = False,
        name: str = "Mixture",
    ) -> None:
        self._cat, self._components, self._num_components = cat, list(components), len(components)
        self._mix(cat, components[0], validate_args, allow_nan_stats, name)
        cat.logits.shape[-1:].assert_is_compatible_with([len(components)])

    def _batch_shape(self) -> TensorShape:
        return self._component.batch_shape.merge_with(self.cat.batch_shape)

    def _batch_shape_tensor(self) -> Tensor:
        return self.cat.batch_shape_tensor()

    def _of_components(self, method: str, *arguments: Any) -> Tensor:
        parts = []
        for component in self.components:
            parts.append(getattr(component, method)(*arguments))
            arguments = (
                (arguments[0], other_seed(other_seed(arguments[1]))) if method == "sample" else arguments
            )
        if method.startswith("log_") or method == "entropy":
            return stack(parts, -1)
        return stack(parts, -3 if method == "covariance" else self._axis)

    def entropy_lower_bound(self, name: str = "entropy_lower_bound") -> Tensor:
        with self._name_scope(name):
            return raw.Sum(self.cat.probs * self._of_components("entropy"), -1)
