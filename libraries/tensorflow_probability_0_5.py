# /// script
# dependencies = ["tensorflow-probability==0.5.0", "six==1.17.0"]
# ///
"""A normal variable, pushed through a bijector, has the log-normal density, and a fit finds its mean."""

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from scipy import stats

tfd = tfp.distributions
sizes = np.float32([0.5, 2, 4, 8])
centre = tf.Variable(0.0)
log_densities = tfd.TransformedDistribution(tfd.Normal(centre, 1.0), tfp.bijectors.Exp()).log_prob(sizes)
step = tf.train.GradientDescentOptimizer(0.5).minimize(-tf.reduce_mean(log_densities))
with tf.Session() as session:
    session.run(centre.initializer)
    np.testing.assert_allclose(session.run(log_densities), stats.lognorm(1).logpdf(sizes), rtol=1e-5)
    for _ in range(20):
        session.run(step)
    np.testing.assert_allclose(session.run(centre), np.log(sizes).mean(), rtol=1e-4)
