"""`tf.distributions`."""

from stillflow.frameworks.distributions.bounded import Beta, Dirichlet, Exponential, Gamma, Uniform
from stillflow.frameworks.distributions.discrete import (
    Bernoulli,
    Categorical,
    DirichletMultinomial,
    Multinomial,
)
from stillflow.frameworks.distributions.distribution import (
    FULLY_REPARAMETERIZED,
    NOT_REPARAMETERIZED,
    Distribution,
    RegisterKL,
    ReparameterizationType,
    kl_divergence,
)
from stillflow.frameworks.distributions.location_scale import Laplace, Normal, StudentT
