"""Distributions whose positive parameters are given as any real numbers, such as a network's outputs."""

import inspect
from collections.abc import Callable
from typing import Any

from stillflow.frameworks.distributions.bounded import Beta, Chi2, Exponential, Gamma
from stillflow.frameworks.distributions.location_scale import Laplace, Normal, StudentT
from stillflow.frameworks.distributions.positive import InverseGamma
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def _unconstrained(name: str, family: type, **transforms: Callable[[Any], Tensor]) -> Any:
    plain = inspect.signature(family.__init__)  # type: ignore[misc]
    signature = plain.replace(
        parameters=[x.replace(default=name) if x.name == "name" else x for x in plain.parameters.values()]
    )

    def construct(*args: Any, **kwargs: Any) -> None:
        given = signature.bind(*args, **kwargs)
        given.apply_defaults()
        for key, transform in transforms.items():
            given.arguments[key] = transform(given.arguments[key])
        family.__init__(*given.args)  # type: ignore[misc]

    construct.__signature__ = signature  # type: ignore[attr-defined]
    return type(name, (family,), {"__init__": construct, "__module__": __name__})


def _whole(x: Any) -> Tensor:
    return raw.Floor(raw.Abs(x))


_soft = raw.Softplus
BetaWithSoftplusConcentration = _unconstrained(
    "BetaWithSoftplusConcentration", Beta, concentration1=_soft, concentration0=_soft
)
Chi2WithAbsDf = _unconstrained("Chi2WithAbsDf", Chi2, df=_whole)
ExponentialWithSoftplusRate = _unconstrained("ExponentialWithSoftplusRate", Exponential, rate=_soft)
GammaWithSoftplusConcentrationRate = _unconstrained(
    "GammaWithSoftplusConcentrationRate", Gamma, concentration=_soft, rate=_soft
)
InverseGammaWithSoftplusConcentrationRate = _unconstrained(
    "InverseGammaWithSoftplusConcentrationRate", InverseGamma, concentration=_soft, rate=_soft
)
LaplaceWithSoftplusScale = _unconstrained("LaplaceWithSoftplusScale", Laplace, scale=_soft)
NormalWithSoftplusScale = _unconstrained("NormalWithSoftplusScale", Normal, scale=_soft)
StudentTWithAbsDfSoftplusScale = _unconstrained(
    "StudentTWithAbsDfSoftplusScale", StudentT, df=_whole, scale=_soft
)
