"""`tf.distributions`."""

from stillflow.api.distributions.bounded import Beta, Dirichlet, Exponential, Gamma, Uniform
from stillflow.api.distributions.discrete import Bernoulli, Categorical, DirichletMultinomial, Multinomial
from stillflow.api.distributions.distribution import (
    FULLY_REPARAMETERIZED,
    NOT_REPARAMETERIZED,
    Distribution,
    RegisterKL,
    ReparameterizationType,
    kl_divergence,
)
from stillflow.api.distributions.location_scale import Laplace, Normal, StudentT
