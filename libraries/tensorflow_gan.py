# /// script
# dependencies = [
#     "tensorflow-gan==2.0.0", "tensorflow-hub==0.7.0", "tensorflow-probability==0.8.0", "six==1.17.0",
#     "cloudpickle==1.6.0", "decorator==4.4.2", "gast==0.2.2",
# ]
# ///
"""A generator that only shifts its noise moves towards the real data."""

import numpy as np
import tensorflow as tf
import tensorflow_gan as tfgan

estimator = tfgan.estimator.GANEstimator(
    "model",
    generator_fn=lambda noise: noise + tf.get_variable("shift", [], initializer=tf.zeros_initializer()),
    discriminator_fn=lambda data, _: tf.layers.dense(data, 1, kernel_initializer=tf.zeros_initializer()),
    generator_loss_fn=tfgan.losses.modified_generator_loss,
    discriminator_loss_fn=tfgan.losses.modified_discriminator_loss,
    generator_optimizer=tf.train.GradientDescentOptimizer(0.1),
    discriminator_optimizer=tf.train.GradientDescentOptimizer(0.3),
)
estimator.train(
    lambda: (tf.random_normal([64, 1], seed=1), tf.random_normal([64, 1], 2.0, seed=2)), steps=150
)
np.testing.assert_allclose(next(estimator.predict(lambda: tf.zeros([1, 1]))), [2], atol=0.4)
