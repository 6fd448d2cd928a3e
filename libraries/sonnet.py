# /// script
# dependencies = [
#     "dm-sonnet==1.36", "contextlib2==21.6.0", "semantic-version==2.10.0", "wrapt==1.16.0",
#     "tensorflow-probability==0.8.0", "six==1.17.0", "cloudpickle==1.6.0", "decorator==4.4.2",
#     "gast==0.2.2",
# ]
# ///
"""A recurrent core learns a running sum, and a second call shares its variables."""

import numpy as np
import sonnet as snt
import tensorflow as tf

tf.set_random_seed(0)
inputs = tf.constant(np.random.RandomState(0).randn(16, 4, 1), tf.float32)
core = snt.DeepRNN([snt.GRU(8), snt.Linear(1)], skip_connections=False)
outputs = [tf.nn.dynamic_rnn(core, inputs, initial_state=core.initial_state(16))[0] for _ in range(2)]
assert set(core.get_all_variables()) == set(tf.trainable_variables())
loss = tf.losses.mean_squared_error(tf.cumsum(inputs, 1), outputs[0])
step = tf.train.AdamOptimizer(0.05).minimize(loss)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    losses = [session.run([loss, step])[0] for _ in range(40)]
    np.testing.assert_allclose(*session.run(outputs), atol=1e-5)
assert losses[-1] < losses[0] / 5, losses
