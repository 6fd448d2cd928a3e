"""`tf.contrib.distributions`."""

from stillflow.frameworks.distributions.bounded import Chi2
from stillflow.frameworks.distributions.compound import Independent, Mixture, MixtureSameFamily
from stillflow.frameworks.distributions.discrete import (
    ExpRelaxedOneHotCategorical,
    OneHotCategorical,
    Poisson,
    RelaxedBernoulli,
    RelaxedOneHotCategorical,
)
from stillflow.frameworks.distributions.distribution import kl_divergence as kl
from stillflow.frameworks.distributions.location_scale import Cauchy, Logistic, NormalWithSoftplusScale
from stillflow.frameworks.distributions.multivariate import (
    MultivariateNormalDiag,
    MultivariateNormalDiagWithSoftplusScale,
    MultivariateNormalFullCovariance,
    MultivariateNormalTriL,
)
from stillflow.public.distributions import *
