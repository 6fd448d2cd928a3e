# /// script
# dependencies = ["keras-tcn==3.1.0"]
# ///
"""A temporal convolutional network recalls the first step of a sequence."""

import numpy as np
from tcn import TCN
from tensorflow import keras

steps = np.random.RandomState(10).randn(128, 6, 1)

given = keras.Input((6, 1))
model = keras.Model(given, keras.layers.Dense(1)(TCN(8, dilations=(1, 2))(given)))
model.compile(keras.optimizers.Adam(0.02), "mse")
losses = model.fit(steps, steps[:, 0], epochs=20, verbose=0).history["loss"]
assert losses[-1] < losses[0] / 4, losses
