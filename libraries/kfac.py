# /// script
# dependencies = [
#     "kfac==0.2.0", "tensorflow-probability==0.8.0", "six==1.17.0", "cloudpickle==1.6.0",
#     "decorator==4.4.2", "gast==0.2.2",
# ]
# ///
"""Natural gradients solve a badly scaled regression in a few steps."""

import kfac
import numpy as np
import tensorflow as tf

features = (np.random.RandomState(0).randn(32, 2) * [1, 30]).astype("float32")
targets = features @ np.float32([[2], [0.1]])
predictions = tf.layers.dense(tf.constant(features), 1, kernel_initializer=tf.zeros_initializer())
loss = tf.reduce_mean(tf.square(predictions - targets))
layers = kfac.LayerCollection()
layers.register_squared_error_loss(predictions, targets=tf.constant(targets))
layers.auto_register_layers()
optimizer = kfac.PeriodicInvCovUpdateKfacOpt(
    invert_every=1,
    learning_rate=0.5,
    damping=1e-3,
    cov_ema_decay=0.9,
    momentum=0.0,
    layer_collection=layers,
    estimation_mode="exact",
)
step = optimizer.minimize(loss, tf.train.get_or_create_global_step())
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    losses = [session.run([loss, step])[0] for _ in range(12)]
assert losses[-1] < losses[0] / 1000, losses
