# /// script
# dependencies = [
#     "trfl==1.1.0", "dm-tree==0.1.10", "wrapt==1.16.0", "tensorflow-probability==0.8.0", "six==1.17.0",
#     "cloudpickle==1.6.0", "decorator==4.4.2", "gast==0.2.2",
# ]
# ///
"""Q-learning moves the values of the chosen actions to their targets."""

import numpy as np
import tensorflow as tf
import trfl

values = tf.Variable(tf.zeros([2, 3]))
following = tf.constant([[0.0, 4, 1], [2, 0, 0]])
loss, _ = trfl.qlearning(
    values, tf.constant([2, 0]), tf.constant([1.0, -1]), tf.constant([0.5, 1]), following
)
step = tf.train.GradientDescentOptimizer(1.0).minimize(tf.reduce_sum(loss))
with tf.Session() as session:
    session.run(values.initializer)
    session.run(step)
    np.testing.assert_allclose(session.run(values), [[0, 0, 3], [1, 0, 0]])
