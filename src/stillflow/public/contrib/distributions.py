"""`tf.contrib.distributions`."""

from stillflow.api.distributions.bounded import Chi2
from stillflow.api.distributions.compound import Independent, Mixture, MixtureSameFamily
from stillflow.api.distributions.discrete import (
    ExpRelaxedOneHotCategorical,
    OneHotCategorical,
    Poisson,
    RelaxedBernoulli,
    RelaxedOneHotCategorical,
)
from stillflow.api.distributions.distribution import kl_divergence as kl
from stillflow.api.distributions.location_scale import Cauchy, Logistic, NormalWithSoftplusScale
from stillflow.api.distributions.multivariate import (
    MultivariateNormalDiag,
    MultivariateNormalDiagWithSoftplusScale,
    MultivariateNormalFullCovariance,
    MultivariateNormalTriL,
)
from stillflow.public.distributions import *
