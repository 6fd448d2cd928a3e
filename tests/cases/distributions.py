"""Each distribution's densities, statistics, divergence, gradients and seeded samples."""

import numpy as np

from tests.harness import Cases, normal, raised, static_shape, uniform

cases = Cases()
SCALE, VECTORS = np.float32([[0.5], [2]]), normal(2, 3)
SHARES, LOWER = np.float32([0.2, 0.3, 0.5]), np.float32([[1, 0, 0], [0.5, 2, 0], [-1, 0.3, 0.7]])
LINE, UNIT, COUNTS = np.float32([-30, 0.3, 4]), np.float32([0.01, 0.5, 0.8]), np.float32([1, 0, 3])
MOMENTS, TAILS = "mean stddev variance ", " cdf log_cdf survival_function log_survival_function"
FUNCTIONS = ("prob", "log_prob", *TAILS.split())


def check(name, make, value, methods, parameter=SHARES * 6, cases=cases, compiled=True):
    """`make(module, tensor)` gives the distribution, and `methods` lists what it has besides a density."""

    @cases.probe(name=name, tolerance=1e-4, compiled=compiled)
    def observe(tf):
        module, given = tf.contrib.distributions, tf.placeholder_with_default(parameter, parameter.shape)
        own = make(module, given)
        special = {
            "kl_divergence": lambda: own.kl_divergence(make(module, given * given)),
            "quantile": lambda: own.quantile(UNIT),
            "sample": lambda: own.sample(2, seed=7),
        }
        found = {
            method: special.get(method, getattr(own, method))(*([value] if method in FUNCTIONS else []))
            for method in ["log_prob", "prob", *methods.split()]
        }
        found["gradient"] = tf.gradients(found["log_prob"], given)
        found["shapes"] = own.batch_shape_tensor(), own.event_shape_tensor(), tf.shape(own.sample([2, 1]))
        return tf.Session().run(found), static_shape(own.sample(4)), own.dtype.name


ALL = MOMENTS + "entropy mode sample "
check("normal", lambda d, x: d.Normal(x, SCALE), LINE, ALL + "quantile kl_divergence" + TAILS)
check("softplus_normal", lambda d, x: d.NormalWithSoftplusScale(1.0, x).copy(loc=2.0), LINE, ALL)
check("laplace", lambda d, x: d.Laplace(x, SCALE), LINE, ALL + TAILS)
check("logistic", lambda d, x: d.Logistic(x, SCALE), LINE, ALL + TAILS)
check("cauchy", lambda d, x: d.Cauchy(x, SCALE), LINE, "mean entropy mode cdf quantile")
check("student", lambda d, x: d.StudentT(x, 1.0, 2.0), LINE, MOMENTS + "entropy mode cdf")
check("uniform", lambda d, x: d.Uniform(-SCALE, x), UNIT, MOMENTS + "entropy sample cdf")
check("gamma", lambda d, x: d.Gamma(x, SCALE), UNIT, ALL + "cdf kl_divergence")
check("exponential", lambda d, x: d.Exponential(x), UNIT, ALL + "cdf log_survival_function")
check("chi2", lambda d, x: d.Chi2(x), UNIT, ALL)
check("beta", lambda d, x: d.Beta(x, 1.5), UNIT, MOMENTS + "entropy mode cdf kl_divergence")
check("dirichlet", lambda d, x: d.Dirichlet(x), SHARES, ALL + "covariance kl_divergence")
check("bernoulli", lambda d, x: d.Bernoulli(x), [1, 0, 1], ALL + "kl_divergence", VECTORS)
check("bernoulli_probs", lambda d, x: d.Bernoulli(probs=x), UNIT, ALL, uniform(2, 3))
check(
    "categorical", lambda d, x: d.Categorical(x), [[2], [1]], "entropy mode sample cdf kl_divergence", VECTORS
)
check("categorical_probs", lambda d, x: d.Categorical(probs=x), [0, 2], "entropy mode sample", SHARES)
check(
    "one_hot",
    lambda d, x: d.OneHotCategorical(x),
    [0, 1, 0],
    "entropy mode sample covariance kl_divergence",
    VECTORS,
)
check("multinomial", lambda d, x: d.Multinomial(4.0, x), COUNTS, MOMENTS + "covariance", VECTORS)
check("dirichlet_multinomial", lambda d, x: d.DirichletMultinomial(4.0, x), COUNTS, MOMENTS + "covariance")
check("poisson", lambda d, x: d.Poisson(x), COUNTS, MOMENTS + "mode cdf sample")
check("relaxed_bernoulli", lambda d, x: d.RelaxedBernoulli(0.5, x), UNIT, "sample", VECTORS)
check("relaxed_one_hot", lambda d, x: d.RelaxedOneHotCategorical(0.5, x), SHARES, "sample", VECTORS)
VECTOR_METHODS = ALL + "covariance kl_divergence"
check("normal_diag", lambda d, x: d.MultivariateNormalDiag(VECTORS, x * SCALE), UNIT, VECTOR_METHODS)
check("normal_multiplier", lambda d, x: d.MultivariateNormalDiag(x, None, 2.0), UNIT, VECTOR_METHODS)
check("normal_tril", lambda d, x: d.MultivariateNormalTriL(UNIT, x), VECTORS, VECTOR_METHODS, LOWER)
check("normal_full", lambda d, x: d.MultivariateNormalFullCovariance(x, LOWER @ LOWER.T), UNIT, "stddev")
check("independent", lambda d, x: d.Independent(d.Normal(x, SCALE), 1), UNIT, ALL + "kl_divergence")
check(
    "same_family",
    lambda d, x: d.MixtureSameFamily(d.Categorical(x), d.Normal(VECTORS, SCALE)),
    UNIT[:2],
    MOMENTS + "cdf",
)
check(
    "mixture",
    lambda d, x: d.Mixture(d.Categorical(x), [d.MultivariateNormalDiag(row, UNIT + 1) for row in LOWER]),
    VECTORS,
    MOMENTS,
)


@cases.probe
def validation(tf):
    d, scale = tf.distributions, tf.placeholder_with_default(-1.0, [])
    with tf.Session() as sess:
        return [
            raised(
                sess.run,
                d.Normal(0.0, scale, validate_args=True).mean() + d.Normal(0.0, scale, True).stddev(),
            ),
            raised(sess.run, d.Gamma(scale + 1.5, 1.0, allow_nan_stats=False).mode()),
            raised(d.Categorical),
            raised(d.kl_divergence, d.Normal(0.0, 1.0), d.Laplace(0.0, 1.0)),
            raised(d.Uniform().mode),
        ]


@cases.probe
def samples_have_the_right_moments(tf):
    d = tf.contrib.distributions
    made = [
        d.StudentT(9.0, 1.0, 2.0),
        d.Beta(2.0, SHARES),
        d.Multinomial(np.float32([2, 5]), probs=SHARES),
        d.DirichletMultinomial(4.0, SHARES),
        d.MixtureSameFamily(d.Categorical(probs=SHARES), d.Normal(VECTORS, SCALE)),
        d.Mixture(d.Categorical(probs=SHARES), [d.Normal(x, 1.0) for x in COUNTS]),
    ]
    observed = tf.Session().run([[x.sample(4000, seed=1), x.mean(), x.stddev()] for x in made])
    return [
        [bool(np.all(abs(drawn.mean(0) - mean) < spread / 12)), np.allclose(drawn.std(0), spread, rtol=0.15)]
        for drawn, mean, spread in observed
    ]


@cases.probe(tolerance=1e-4)
def quantile_gradients(tf):
    given = [tf.constant(x) for x in ([0.001, 0.3, 0.5, 0.97], 1.0, 2.0)]
    quantiles = tf.distributions.Normal(*given[1:]).quantile(given[0])
    return tf.Session().run([quantiles, tf.gradients(quantiles, given)])


@cases.probe(compiled=False)
def samples_outside_the_support(tf):
    core, checked = tf.distributions, {"validate_args": True}
    samples = [
        (core.Beta(1.0, 2.0, **checked), [0.0, 0.5, 1.0]),
        (core.Gamma(1.0, 2.0, **checked), [0.0, 0.5]),
        (core.Dirichlet([1.0, 2.0], **checked), [[0.5, 0.4], [0.0, 1.0], [0.3, 0.7]]),
        (core.Multinomial(3.0, probs=[0.5, 0.5], **checked), [[1.0, 1.0], [1.5, 1.5], [0.0, 3.0]]),
        (core.DirichletMultinomial(3.0, [1.0, 2.0], **checked), [[1.0, 1.0], [1.5, 1.5], [0.0, 3.0]]),
        (core.Bernoulli(probs=0.5, **checked), [0, 1, 2]),
        (core.Categorical(probs=[0.5, 0.5], **checked), [1, 1.0, 0.5]),
        (tf.contrib.distributions.Poisson(2.0, **checked), [0.0, 1.5]),
    ]
    run = tf.Session().run
    return [[raised(lambda: run(family.log_prob(x))) for x in values] for family, values in samples]


@cases.probe(compiled=False)
def counts_as_a_column(tf):
    family = tf.distributions.DirichletMultinomial([[2.0], [5.0]], uniform(2, 3))
    return tf.Session().run([family.mean(), family.variance(), family.covariance()])


@cases.probe(compiled=False)
def student_with_a_negative_scale(tf):
    family = tf.distributions.StudentT(4.0, 1.0, -2.0)
    return tf.Session().run([f(LINE) for f in (family.log_prob, family.cdf, family.log_cdf)])
