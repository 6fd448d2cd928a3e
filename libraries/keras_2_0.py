# /// script
# dependencies = ["keras==2.0.8"]
# ///
"""A convolutional network with batch normalization learns from a generator."""

import itertools

import keras
import numpy as np
from keras import layers

random = np.random.RandomState(2)
labels = random.randint(2, size=32)
images = random.randn(32, 5, 5, 1) + 2 * labels[:, None, None, None]

model = keras.models.Sequential(
    [
        layers.Conv2D(3, 2, input_shape=(5, 5, 1)),
        layers.BatchNormalization(),
        layers.Reshape((4, 12)),
        layers.LSTM(4),
        layers.Dense(1, activation="sigmoid"),
    ]
)
model.compile(keras.optimizers.RMSprop(0.03), "binary_crossentropy")
losses = model.fit_generator(itertools.repeat((images, labels)), 5, 4, verbose=0).history["loss"]
assert losses[-1] < losses[0] / 2, losses

model.save("model.h5")
np.testing.assert_allclose(
    keras.models.load_model("model.h5").predict(images), model.predict(images), atol=1e-5
)
