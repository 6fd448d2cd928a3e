"""`tf.contrib.distributions`."""

from stillflow.frameworks.distributions.bounded import Chi2
from stillflow.frameworks.distributions.compound import Independent, Mixture, MixtureSameFamily
from stillflow.frameworks.distributions.conjugates import (
    normal_conjugates_known_scale_posterior,
    normal_conjugates_known_scale_predictive,
)
from stillflow.frameworks.distributions.counting import (
    Binomial,
    Geometric,
    NegativeBinomial,
    Poisson,
    PoissonLogNormalQuadratureCompound,
    quadrature_scheme_lognormal_gauss_hermite,
    quadrature_scheme_lognormal_quantiles,
)
from stillflow.frameworks.distributions.deterministic import Deterministic, VectorDeterministic
from stillflow.frameworks.distributions.discrete import OneHotCategorical
from stillflow.frameworks.distributions.distribution import ConditionalDistribution
from stillflow.frameworks.distributions.distribution import kl_divergence as kl
from stillflow.frameworks.distributions.location_scale import Cauchy, Logistic
from stillflow.frameworks.distributions.matrices import (
    fill_triangular,
    fill_triangular_inverse,
    matrix_diag_transform,
    tridiag,
)
from stillflow.frameworks.distributions.multivariate import (
    MultivariateNormalDiag,
    MultivariateNormalDiagPlusLowRank,
    MultivariateNormalDiagWithSoftplusScale,
    MultivariateNormalFullCovariance,
    MultivariateNormalTriL,
)
from stillflow.frameworks.distributions.positive import HalfNormal, InverseGamma
from stillflow.frameworks.distributions.relaxed import (
    ExpRelaxedOneHotCategorical,
    RelaxedBernoulli,
    RelaxedOneHotCategorical,
)
from stillflow.frameworks.distributions.statistics import (
    assign_log_moving_mean_exp,
    assign_moving_mean_variance,
    auto_correlation,
    moving_mean_variance,
    percentile,
)
from stillflow.frameworks.distributions.transformed import (
    ConditionalTransformedDistribution,
    TransformedDistribution,
)
from stillflow.frameworks.distributions.unconstrained import (
    BetaWithSoftplusConcentration,
    Chi2WithAbsDf,
    ExponentialWithSoftplusRate,
    GammaWithSoftplusConcentrationRate,
    InverseGammaWithSoftplusConcentrationRate,
    LaplaceWithSoftplusScale,
    NormalWithSoftplusScale,
    StudentTWithAbsDfSoftplusScale,
)
from stillflow.frameworks.distributions.util import SeedStream, reduce_weighted_logsumexp, softplus_inverse
from stillflow.frameworks.distributions.warped import (
    Kumaraswamy,
    SinhArcsinh,
    VectorExponentialDiag,
    VectorLaplaceDiag,
    VectorSinhArcsinhDiag,
)
from stillflow.frameworks.distributions.wishart import WishartCholesky, WishartFull
from stillflow.frameworks.distributions.wrappers import Autoregressive, BatchReshape, QuantizedDistribution
from stillflow.public.contrib.distributions import bijectors
from stillflow.public.distributions import *
