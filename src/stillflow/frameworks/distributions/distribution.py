"""The base of all distributions, and the table of divergences between them."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from stillflow.api.array.joining import concat
from stillflow.api.assertions import assert_equal
from stillflow.api.grouping import with_dependencies
from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.basics import shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_shape
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


@dataclasses.dataclass(frozen=True)
class ReparameterizationType:
    rep_type: str


FULLY_REPARAMETERIZED = ReparameterizationType("FULLY_REPARAMETERIZED")
NOT_REPARAMETERIZED = ReparameterizationType("NOT_REPARAMETERIZED")

# How to get a quantity from another that a subclass defines.
_FALLBACKS: dict[str, tuple[str, Callable[[Tensor], Tensor]]] = {
    "prob": ("log_prob", raw.Exp),
    "log_prob": ("prob", raw.Log),
    "cdf": ("log_cdf", raw.Exp),
    "log_cdf": ("cdf", raw.Log),
    "survival_function": ("cdf", lambda cdf: 1 - cdf),
    "log_survival_function": ("cdf", lambda cdf: raw.Log1p(-cdf)),
    "variance": ("stddev", raw.Square),
    "stddev": ("variance", raw.Sqrt),
}


def _function(quantity: str) -> Callable[..., Tensor]:
    def method(self: "Distribution", value: Any, name: str = quantity) -> Tensor:
        with self._name_scope(name, [value]):
            return self._compute(quantity, convert_to_tensor(value, name="value", dtype_hint=self.dtype))

    return method


def _statistic(quantity: str) -> Callable[..., Tensor]:
    def method(self: "Distribution", name: str = quantity) -> Tensor:
        with self._name_scope(name):
            return self._compute(quantity)

    return method


class Distribution:
    """A subclass defines `_sample_n` and what it can of `_log_prob`, `_cdf`, `_mean` and their kin."""

    _arguments: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self = super().__new__(cls)
        # Too few arguments are for `__init__` to report, and copying gives none.
        given = inspect.signature(cls.__init__).bind_partial(self, *args, **kwargs)
        given.apply_defaults()
        self._arguments = dict(list(given.arguments.items())[1:])
        return self

    def __init__(
        self,
        dtype: Any,
        reparameterization_type: ReparameterizationType,
        validate_args: bool,
        allow_nan_stats: bool,
        parameters: dict[str, Any] | None = None,
        graph_parents: Sequence[Tensor] | None = None,
        name: str | None = None,
    ) -> None:
        self.dtype = dtype and dtypes.as_dtype(dtype).base_dtype
        self.reparameterization_type = reparameterization_type
        self.validate_args, self.allow_nan_stats = validate_args, allow_nan_stats
        given = parameters or self._arguments
        self.parameters = {key: value for key, value in given.items() if key not in ("self", "__class__")}
        self._graph_parents = list(graph_parents or ())
        with name_scope(name, type(self).__name__, self._graph_parents) as scope:
            self.name = scope

    @contextlib.contextmanager
    def _name_scope(self, name: str, values: Sequence[Any] = ()) -> Iterator[None]:
        with name_scope(self.name, values=[*self._graph_parents, *values]), name_scope(name):
            yield

    def _compute(self, quantity: str, *value: Tensor) -> Tensor:
        if hasattr(self, f"_{quantity}"):
            return getattr(self, f"_{quantity}")(*value)
        source, convert = _FALLBACKS.get(quantity, (None, None))
        if convert is None or not hasattr(self, f"_{source}"):
            raise NotImplementedError(f"{quantity} is not implemented: {type(self).__name__}")
        return convert(getattr(self, f"_{source}")(*value))

    prob, log_prob = _function("prob"), _function("log_prob")
    cdf, log_cdf, quantile = _function("cdf"), _function("log_cdf"), _function("quantile")
    survival_function = _function("survival_function")
    log_survival_function = _function("log_survival_function")
    mean, mode, entropy = _statistic("mean"), _statistic("mode"), _statistic("entropy")
    variance, stddev, covariance = _statistic("variance"), _statistic("stddev"), _statistic("covariance")

    def _batch_shape(self) -> TensorShape:
        return TensorShape(None)

    def _event_shape(self) -> TensorShape:
        return TensorShape(None)

    @property
    def batch_shape(self) -> TensorShape:
        return TensorShape(self._batch_shape())

    @property
    def event_shape(self) -> TensorShape:
        return TensorShape(self._event_shape())

    def _sizes(self, known: TensorShape, quantity: str, name: str) -> Tensor:
        with self._name_scope(name):
            return convert_to_tensor(known) if known.is_fully_defined() else self._compute(quantity)

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        return self._sizes(self.batch_shape, "batch_shape_tensor", name)

    def event_shape_tensor(self, name: str = "event_shape_tensor") -> Tensor:
        return self._sizes(self.event_shape, "event_shape_tensor", name)

    def is_scalar_batch(self, name: str = "is_scalar_batch") -> Tensor:
        return raw.Equal(raw.Size(self.batch_shape_tensor()), 0, name=name)

    def is_scalar_event(self, name: str = "is_scalar_event") -> Tensor:
        return raw.Equal(raw.Size(self.event_shape_tensor()), 0, name=name)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        raise NotImplementedError(f"sample_n is not implemented: {type(self).__name__}")

    def sample(self, sample_shape: Any = (), seed: int | None = None, name: str = "sample") -> Tensor:
        with self._name_scope(name, [sample_shape]):
            sizes = raw.Reshape(convert_to_tensor(sample_shape, dtypes.int32, "sample_shape"), [-1])
            drawn = self._sample_n(raw.Prod(sizes, 0), seed)
            samples = raw.Reshape(drawn, concat([sizes, shape_of(drawn)[1:]], 0))
            samples.set_shape(
                TensorShape(constant_shape(sizes)).concatenate(self.batch_shape).concatenate(self.event_shape)
            )
            return samples

    def copy(self, **override_parameters_kwargs: Any) -> "Distribution":
        return type(self)(**self.parameters | override_parameters_kwargs)

    def kl_divergence(self, other: "Distribution", name: str = "kl_divergence") -> Tensor:
        with self._name_scope(name):
            return kl_divergence(self, other, self.allow_nan_stats)

    def cross_entropy(self, other: "Distribution", name: str = "cross_entropy") -> Tensor:
        with self._name_scope(name):
            return self.entropy() + self.kl_divergence(other)

    def __repr__(self) -> str:
        sizes = f"batch_shape={self.batch_shape} event_shape={self.event_shape}"
        return f"<tf.distributions.{type(self).__name__} {self.name!r} {sizes} dtype={self.dtype.name}>"


_DIVERGENCES: dict[tuple[type, type], Callable[..., Tensor]] = {}


class RegisterKL:
    """Decorates `function(a, b, name=None)`, which gives KL(a || b) for instances of the two classes."""

    def __init__(self, dist_cls_a: type, dist_cls_b: type) -> None:
        self._pair = dist_cls_a, dist_cls_b

    def __call__(self, kl_fn: Callable[..., Tensor]) -> Callable[..., Tensor]:
        if self._pair in _DIVERGENCES:
            raise ValueError(f"A divergence has already been registered for {self._pair}.")
        _DIVERGENCES[self._pair] = kl_fn
        return kl_fn


def kl_divergence(
    distribution_a: Distribution,
    distribution_b: Distribution,
    allow_nan_stats: bool = True,
    name: str | None = None,
) -> Tensor:
    first, second = type(distribution_a).__mro__, type(distribution_b).__mro__
    fitting = [(a, b) for a, b in _DIVERGENCES if a in first and b in second]
    if not fitting:
        raise NotImplementedError(
            f"No KL(distribution_a || distribution_b) registered for distribution_a type {first[0].__name__} "
            f"and distribution_b type {second[0].__name__}"
        )
    nearest = min(fitting, key=lambda pair: first.index(pair[0]) + second.index(pair[1]))
    with name_scope(name, "KullbackLeibler", distribution_a._graph_parents):
        result = _DIVERGENCES[nearest](distribution_a, distribution_b, name=name)
        if allow_nan_stats:
            return result
        return with_dependencies(
            [assert_equal(result, result, message="KL calculation returned NaN values")], result
        )
