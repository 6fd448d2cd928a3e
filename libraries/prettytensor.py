# /// script
# dependencies = ["prettytensor==0.7.4", "six==1.17.0"]
# ///
"""A chain of layers learns to tell bright pictures from dark ones."""

import numpy as np
import prettytensor as pt
import tensorflow as tf

random = np.random.RandomState(10)
is_bright = random.randint(2, size=32)
pictures = (random.randn(32, 4, 4, 1) + 2 * is_bright.reshape(-1, 1, 1, 1)).astype("float32")
labels = tf.constant(np.eye(2, dtype="float32")[is_bright])
with pt.defaults_scope(activation_fn=tf.nn.relu):
    features = pt.wrap(tf.constant(pictures)).conv2d(3, 4, name="first").max_pool(2, 2).flatten()
    chances, loss = features.fully_connected(8).softmax_classifier(2, labels=labels)
train = pt.apply_optimizer(tf.train.AdamOptimizer(0.02), losses=[loss])
assert "first/weights:0" in [variable.name for variable in tf.trainable_variables()]
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(50):
        session.run(train)
    assert (session.run(chances).argmax(axis=1) == is_bright).all()
