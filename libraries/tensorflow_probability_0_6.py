# /// script
# dependencies = ["tensorflow-probability==0.6.0", "six==1.17.0"]
# ///
"""Densities agree with SciPy's, and Hamiltonian Monte Carlo finds the mean of a posterior."""

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from scipy import stats

tfd = tfp.distributions
factor = np.float32([[1, 0], [0.5, 2]])
density = tfd.MultivariateNormalTriL([0.0, 1.0], factor).log_prob([1.0, 0.0])
observed = np.float32([2.5, 3.5, 3.0, 4.0])


def log_joint(mean):
    likelihood = tfd.Normal(mean[:, None], 1.0).log_prob(observed)
    return tfd.Normal(0.0, 1.0).log_prob(mean) + tf.reduce_sum(likelihood, 1)


kernel = tfp.mcmc.HamiltonianMonteCarlo(log_joint, step_size=0.2, num_leapfrog_steps=3, seed=1)
draws = tfp.mcmc.sample_chain(50, tf.zeros(32), kernel=kernel, num_burnin_steps=20)[0]
with tf.Session() as session:
    wanted = stats.multivariate_normal([0, 1], factor @ factor.T).logpdf([1, 0])
    np.testing.assert_allclose(session.run(density), wanted, rtol=1e-5)
    np.testing.assert_allclose(session.run(draws).mean(), observed.sum() / 5, atol=0.1)
