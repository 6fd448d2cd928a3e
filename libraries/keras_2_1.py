# /// script
# dependencies = ["keras==2.1.6"]
# ///
"""An autoencoder with a sampled code and a loss of its own."""

import keras
import numpy as np
from keras import backend as K
from keras import layers

points = np.random.RandomState(3).randn(64, 1) * [[1, -2, 3]]

given = layers.Input((3,))
mean = layers.Dense(1)(given)
code = layers.Lambda(lambda x: x + K.random_normal(K.shape(x), stddev=0.01))(mean)
rebuilt = layers.Dense(3)(code)
model = keras.Model(given, rebuilt)
model.add_loss(K.mean(K.square(given - rebuilt)))
model.compile(keras.optimizers.Adam(0.1), None)
losses = model.fit(points, epochs=30, verbose=0).history["loss"]
assert losses[-1] < losses[0] / 10, losses
