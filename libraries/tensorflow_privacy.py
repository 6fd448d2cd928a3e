# /// script
# dependencies = ["tensorflow-privacy==0.2.2", "mpmath==1.3.0", "six==1.17.0"]
# ///
"""Each example's gradient is clipped on its own, so one outlier cannot move a mean far."""

import numpy as np
import tensorflow as tf
from tensorflow_privacy.privacy.optimizers.dp_optimizer import DPGradientDescentGaussianOptimizer

center = tf.Variable(0.0)
losses = tf.square(center - np.float32([0.1, 0.2, 0.3, 1000])) / 2
optimizer = DPGradientDescentGaussianOptimizer(1.0, 0.0, num_microbatches=4, learning_rate=1.0)
train = optimizer.minimize(losses)
with tf.Session() as session:
    session.run(center.initializer)
    session.run(train)
    np.testing.assert_allclose(session.run(center), (0.1 + 0.2 + 0.3 + 1) / 4, rtol=1e-5)
