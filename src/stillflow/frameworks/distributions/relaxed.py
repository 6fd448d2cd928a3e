"""Smooth stand-ins for choices, whose samples have gradients."""

from typing import Any

from stillflow.api.math.reductions import reduce_logsumexp
from stillflow.api.nn.activations import log_softmax
from stillflow.base import dtypes
from stillflow.frameworks.distributions.bijectors.elementwise import Exp, Sigmoid
from stillflow.frameworks.distributions.discrete import Classes, logits_and_probs
from stillflow.frameworks.distributions.distribution import FULLY_REPARAMETERIZED, Distribution
from stillflow.frameworks.distributions.location_scale import Logistic
from stillflow.frameworks.distributions.parametric import as_floats
from stillflow.frameworks.distributions.stored import Stored
from stillflow.frameworks.distributions.transformed import TransformedDistribution
from stillflow.graph.basics import cast
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


class RelaxedBernoulli(TransformedDistribution):
    logits = Stored()
    probs = Stored()
    temperature = Stored()

    def __init__(
        self,
        temperature: Any,
        logits: Any = None,
        probs: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedBernoulli",
    ) -> None:
        self._logits, self._probs = logits_and_probs(logits, probs, validate_args, of_classes=False)
        _, self._temperature = as_floats(logits=self.logits, temperature=temperature)
        base = Logistic(self.logits / self.temperature, 1 / self.temperature, validate_args, allow_nan_stats)
        super().__init__(base, Sigmoid(), validate_args=validate_args, name=name)

    @classmethod
    def _param_shapes(cls, sample_shape: Any) -> dict[str, Tensor]:
        return {"logits": convert_to_tensor(sample_shape, dtypes.int32)}


class ExpRelaxedOneHotCategorical(Classes, Distribution):
    """The logarithm of a Gumbel-softmax sample."""

    _reparameterization = FULLY_REPARAMETERIZED

    temperature = Stored()

    def __init__(
        self,
        temperature: Any,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "ExpRelaxedOneHotCategorical",
    ) -> None:
        super().__init__(logits, probs, dtype, validate_args, allow_nan_stats, name)
        _, self._temperature = as_floats(logits=self.logits, temperature=temperature)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        noise = -raw.Log(-raw.Log(self._open_uniform(n, seed)))
        return log_softmax((self.logits + noise) / raw.ExpandDims(self.temperature, -1))

    def _log_prob(self, x: Tensor) -> Tensor:
        count = cast(self.event_size, self.dtype)
        scores = self.logits - x * raw.ExpandDims(self.temperature, -1)
        constant = raw.Lgamma(count) + (count - 1) * raw.Log(self.temperature)
        return constant + raw.Sum(scores, -1) - count * reduce_logsumexp(scores, -1)

    def _entropy(self) -> Tensor:
        raise NotImplementedError(f"entropy is not implemented: {type(self).__name__}")


class RelaxedOneHotCategorical(TransformedDistribution):
    logits = Stored()
    probs = Stored()
    temperature = Stored()
    event_size = Stored()

    def __init__(
        self,
        temperature: Any,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedOneHotCategorical",
    ) -> None:
        base = ExpRelaxedOneHotCategorical(temperature, logits, probs, dtype, validate_args, allow_nan_stats)
        self._logits, self._probs = base.logits, base.probs
        self._temperature, self._event_size = base.temperature, base.event_size
        super().__init__(base, Exp(), validate_args=validate_args, name=name)
