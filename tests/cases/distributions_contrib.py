"""The distributions that only contrib has, its helper functions, and what subclasses rely on."""

import functools

import numpy as np

from tests.cases import distributions
from tests.cases.distributions import COUNTS, LINE, LOWER, MOMENTS, SCALE, SHARES, TAILS, UNIT, VECTORS
from tests.harness import Cases, normal, private_module, raised, static_shape, uniform

cases = Cases()
check = functools.partial(distributions.check, cases=cases, compiled=False)
probe = cases.probe(compiled=False, tolerance=1e-4)
COVARIANCE = LOWER @ LOWER.T

check("negative_binomial", lambda d, x: d.NegativeBinomial(x, probs=UNIT), COUNTS, MOMENTS + "mode cdf")
check("geometric", lambda d, x: d.Geometric(x), COUNTS, MOMENTS + "mode entropy cdf sample", VECTORS)
check("poisson_log_normal", lambda d, x: d.PoissonLogNormalQuadratureCompound(x / 4, 0.5), COUNTS, MOMENTS)
check("half_normal", lambda d, x: d.HalfNormal(x), UNIT, MOMENTS + "entropy sample cdf quantile")
check("inverse_gamma", lambda d, x: d.InverseGamma(x, SCALE), UNIT, MOMENTS + "entropy mode sample cdf")
check("softplus_gamma", lambda d, x: d.GammaWithSoftplusConcentrationRate(x, -SCALE), UNIT, MOMENTS)
check("softplus_student", lambda d, x: d.StudentTWithAbsDfSoftplusScale(-4.5, 0.0, x), LINE, MOMENTS)
check("kumaraswamy", lambda d, x: d.Kumaraswamy(x, SCALE), UNIT, MOMENTS + "mode cdf sample")
check("sinh_arcsinh", lambda d, x: d.SinhArcsinh(SCALE, x, 0.3, 1.5), LINE, "sample cdf")
check("vector_sinh", lambda d, x: d.VectorSinhArcsinhDiag(VECTORS, x, None, 0.3, 1.5), UNIT, "sample")
VECTOR = MOMENTS + "covariance mode entropy sample"
check("vector_laplace", lambda d, x: d.VectorLaplaceDiag(VECTORS, x), UNIT, VECTOR)
check("vector_exponential", lambda d, x: d.VectorExponentialDiag(-UNIT, x, 0.5), UNIT, VECTOR)
check(
    "low_rank",
    lambda d, x: d.MultivariateNormalDiagPlusLowRank(UNIT, x, None, VECTORS.T, [1.0, 0.5]),
    VECTORS,
    VECTOR + " kl_divergence",
)
MATRIX = MOMENTS + "mode entropy"
check("wishart", lambda d, x: d.WishartFull(x[2] + 1, COVARIANCE), COVARIANCE + 1, MATRIX + " mean_log_det")
check("wishart_factors", lambda d, x: d.WishartCholesky(5.0, x, True), LOWER * 2, "mean entropy scale", LOWER)
check(
    "quantized",
    lambda d, x: d.QuantizedDistribution(d.Logistic(x, SCALE), 0.0, 3.0),
    COUNTS,
    "sample" + TAILS,
)
check(
    "batch_reshape",
    lambda d, x: d.BatchReshape(d.Normal(x, SCALE), [-1, 2]),
    VECTORS.T,
    MOMENTS + "cdf sample",
)
check(
    "autoregressive",
    lambda d, x: d.Autoregressive(
        lambda y: d.Independent(d.Normal(y[..., :1] * np.float32([0, 1, 1]), x), 1), UNIT
    ),
    VECTORS,
    "sample",
)
check(
    "log_normal",
    lambda d, x: d.TransformedDistribution(d.Normal(x, SCALE), d.bijectors.Exp()),
    UNIT,
    "sample quantile" + TAILS,
)
check(
    "repeated_events",
    lambda d, x: d.TransformedDistribution(
        d.Normal(x[:2], 2.0), d.bijectors.Affine(scale_tril=LOWER), None, [3]
    ),
    normal(4, 1, 3),
    "sample entropy",
)
check(
    "repeated_batches",
    lambda d, x: d.TransformedDistribution(d.Normal(x[0], 2.0), d.bijectors.Sigmoid(), [2], [3]),
    uniform(2, 3),
    "sample",
)
check(
    "folded",
    lambda d, x: d.TransformedDistribution(d.Normal(x, SCALE), d.bijectors.AbsoluteValue()),
    UNIT,
    "sample",
)
check(
    "mixed_vectors",
    lambda d, x: d.MixtureSameFamily(d.Categorical(x), d.MultivariateNormalDiag(LOWER, UNIT + 1)),
    VECTORS,
    "covariance",
)
check(
    "mixture_bound",
    lambda d, x: d.Mixture(d.Categorical(x), [d.Normal(0.0, scale) for scale in UNIT]),
    LINE,
    "entropy_lower_bound",
)


@probe
def binomial(tf):
    family = tf.contrib.distributions.Binomial(SCALE * 6, VECTORS)
    return tf.Session().run([family.log_prob(COUNTS), family.cdf(COUNTS), family.stddev(), family.mode()])


@probe
def point_masses(tf):
    d = tf.contrib.distributions
    point, vector = d.Deterministic(COUNTS, atol=0.3), d.VectorDeterministic(VECTORS, rtol=0.1)
    found = [point.prob(UNIT), point.cdf(UNIT), point.sample(2), point.variance(), point.entropy()]
    return tf.Session().run(
        found + [vector.prob(VECTORS[0] * 1.05), vector.mean(), vector.batch_shape_tensor()]
    )


@probe
def samples_have_the_right_means(tf):
    d = tf.contrib.distributions
    made = [
        d.NegativeBinomial(3.0, probs=UNIT),
        d.WishartFull(4.0, COVARIANCE),
        d.PoissonLogNormalQuadratureCompound(0.0, UNIT),
    ]
    observed = tf.Session().run([[x.sample(3000, seed=1), x.mean(), x.variance()] for x in made])
    return [
        bool(np.all(abs(drawn.mean(0) - mean) < np.sqrt(variance) / 10)) for drawn, mean, variance in observed
    ]


@probe
def helpers(tf):
    d, rows = tf.contrib.distributions, normal(2, 6)
    unsized = tf.placeholder_with_default(rows, [None, None])
    prior = d.Normal(1.0, SCALE)
    updates = d.normal_conjugates_known_scale_posterior, d.normal_conjugates_known_scale_predictive
    return tf.Session().run(
        [
            [d.fill_triangular(x, upper) for x in (rows, unsized) for upper in (False, True)],
            [
                d.fill_triangular_inverse(tf.constant(LOWER)),
                d.fill_triangular_inverse(LOWER.T[None], upper=True),
            ],
            d.matrix_diag_transform(LOWER, tf.exp),
            d.tridiag(rows[:, :2], VECTORS, rows[:, 4:]),
            d.softplus_inverse([1e-20, 0.5, 200.0]),
            d.reduce_weighted_logsumexp(VECTORS * 50, [1, -2, 0], 1, return_sign=True),
            [d.percentile(rows, 30, 1, kind) for kind in ("lower", "higher", "nearest")],
            [d.percentile(rows, 50), d.percentile(normal(2, 3, 2), 70, [0, 2], keep_dims=True)],
            [d.auto_correlation(rows), d.auto_correlation(rows.T, 0, 2, center=False, normalize=False)],
            [
                [x.loc, x.scale]
                for x in (update(prior, tf.constant(0.7), tf.constant(UNIT), 4) for update in updates)
            ],
            d.quadrature_scheme_lognormal_gauss_hermite(tf.constant(UNIT), tf.constant(0.5), 4),
        ]
    )


@probe
def private_helpers(tf):
    util = private_module(tf, "python.ops.distributions.util")
    special = private_module(tf, "python.ops.distributions.special_math")
    seeds = tf.contrib.distributions.SeedStream(3, "salt")
    tensors = [
        util.rotate_transpose(normal(1, 2, 3), -1),
        [util.pick_vector(tf.constant(flag), tf.range(2), tf.range(3)) for flag in (True, False)],
        [util.same_dynamic_shape(VECTORS, x) for x in (VECTORS + 1, UNIT)],
        util.get_logits_and_probs(probs=SHARES, multidimensional=True),
        [special.ndtr(LINE), special.log_ndtr(LINE), special.erfinv(UNIT), special.log_cdf_laplace(LINE)],
    ]
    return tf.Session().run(tensors), util.gen_new_seed(3, "salt"), [str(seeds()), str(seeds())]


@probe
def moving_statistics(tf):
    d, value = tf.contrib.distributions, tf.placeholder(tf.float32, [3])
    updates = d.moving_mean_variance(value, 0.6), d.assign_log_moving_mean_exp(tf.Variable(UNIT), value, 0.6)
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return [sess.run(updates, {value: row}) for row in VECTORS], sorted(x.name for x in tf.global_variables())


@probe
def subclasses(tf):
    d = tf.contrib.distributions

    class Shifted(d.Normal):
        def __init__(self, centre):
            super().__init__(centre + 1, 2.0, name="Shifted")

        @property
        def scale(self):
            return self._scale * 2

        def _log_prob(self, x):
            return super()._log_prob(x) - self._loc

    class Ramp(d.ConditionalDistribution):
        def __init__(self, top, name="Ramp"):
            parameters = {"top": top, "name": name, "self": self}
            self._top = tf.constant(top)
            super().__init__(tf.float32, d.NOT_REPARAMETERIZED, False, True, parameters, [self._top], name)

        def _batch_shape(self):
            return self._top.shape

        def _event_shape(self):
            return tf.TensorShape([])

        def _sample_n(self, n, seed=None, share=1.0):
            return tf.tile([self._top * share], [n, 1])

        def _cdf(self, x, share=1.0):
            return x / self._top * share

    shifted, ramp = Shifted(UNIT), Ramp(SHARES * 6).copy(name="Other")
    values = [
        shifted.log_prob(LINE),
        ramp.sample([2, 1], share=0.5),
        ramp.cdf(UNIT, share=0.5),
        ramp.log_survival_function(UNIT),
    ]
    values.append(d.Normal.param_shapes([2, 3]))
    facts = [sorted(shifted.parameters), sorted(ramp.parameters), ramp.name, ramp._name, ramp._dtype.name]
    faults = [raised(ramp.prob, UNIT), raised(ramp._mean), raised(ramp.stddev)]
    sizes = {key: shape.as_list() for key, shape in d.Gamma.param_static_shapes([4]).items()}
    return tf.Session().run(values), facts, faults, sizes, static_shape(values[1])
