# /// script
# dependencies = ["tensorflow-model-optimization==0.1.3", "six==1.17.0"]
# ///
"""A Keras model is pruned to half its weights while it trains, and keeps its answers without the wrappers."""

import numpy as np
import tensorflow as tf
from tensorflow_model_optimization.sparsity import keras as sparsity

x = np.random.RandomState(0).randn(64, 6).astype("float32")
dense = tf.keras.Sequential([tf.keras.layers.Dense(10, "relu", input_shape=[6]), tf.keras.layers.Dense(1)])
model = sparsity.prune_low_magnitude(dense, sparsity.PolynomialDecay(0.0, 0.5, 0, 10, frequency=2))
model.compile(tf.keras.optimizers.Adam(0.03), "mse")
callbacks = [sparsity.UpdatePruningStep()]
losses = model.fit(x, x[:, 0], 16, 15, verbose=0, callbacks=callbacks).history["loss"]
assert losses[-1] < losses[0] / 3, losses

model.save("pruned.h5")
with sparsity.prune_scope():
    loaded = tf.keras.models.load_model("pruned.h5")
plain = sparsity.strip_pruning(loaded)
assert np.mean(plain.get_weights()[0] == 0) == 0.5
np.testing.assert_allclose(plain.predict(x), model.predict(x), atol=1e-5)
