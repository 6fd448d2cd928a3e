"""What observations with a known scale tell about a normal distribution's mean."""

from typing import Any

from stillflow.frameworks.distributions.location_scale import Normal
from stillflow.frameworks.distributions.parametric import as_floats
from stillflow.graph.basics import cast
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw


def normal_conjugates_known_scale_posterior(prior: Normal, scale: Any, s: Any, n: Any) -> Normal:
    """`s` is the sum of `n` observations."""
    if not isinstance(prior, Normal):
        raise TypeError(f"The prior must be a Normal, not {type(prior).__name__}.")
    _, scale, s = as_floats(loc=prior.loc, scale=scale, s=s)
    believed, observed = 1 / raw.Square(prior.scale), 1 / raw.Square(scale)
    precision = believed + cast(convert_to_tensor(n), prior.dtype) * observed
    return Normal((prior.loc * believed + s * observed) / precision, raw.Rsqrt(precision))


def normal_conjugates_known_scale_predictive(prior: Normal, scale: Any, s: Any, n: Any) -> Normal:
    posterior = normal_conjugates_known_scale_posterior(prior, scale, s, n)
    return Normal(
        posterior.loc,
        raw.Sqrt(raw.Square(posterior.scale) + raw.Square(convert_to_tensor(scale, prior.dtype))),
    )
