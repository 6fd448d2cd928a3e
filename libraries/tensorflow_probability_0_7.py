# /// script
# dependencies = [
#     "tensorflow-probability==0.7.0", "six==1.17.0", "cloudpickle==1.6.0", "decorator==4.4.2",
#     "gast==0.2.2",
# ]
# ///
"""A generalized linear model recovers its coefficients, and an Edward2 model scores them."""

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from scipy import stats

ed = tfp.edward2
features = np.random.RandomState(0).randn(40, 2).astype("float32")
truth = np.float32([1, -2])
response = features @ truth


def regression():
    weights = ed.Normal(0.0, 3.0, sample_shape=2, name="weights")
    return ed.Normal(tf.tensordot(features, weights, 1), 1.0, name="response")


found, _, converged, _ = tfp.glm.fit(features, response, tfp.glm.Normal())
score = ed.make_log_joint_fn(regression)(weights=found, response=response)
found, converged, score = tf.Session().run([found, converged, score])
assert converged
np.testing.assert_allclose(found, truth, atol=1e-4)
np.testing.assert_allclose(score, stats.norm(0, 3).logpdf(truth).sum() + 40 * stats.norm.logpdf(0), rtol=1e-4)
