# /// script
# dependencies = ["innvestigate==1.0.9", "keras==2.2.4", "future==1.0.0"]
# ///
"""Relevance propagation shares out a network's answer among its pixels."""

import innvestigate
import keras
import numpy as np
from keras import layers

model = keras.Sequential(
    [
        layers.Conv2D(3, 2, activation="relu", use_bias=False, input_shape=(5, 5, 1)),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(2, use_bias=False),
    ]
)
images = np.random.RandomState(12).rand(2, 5, 5, 1)

relevance = innvestigate.create_analyzer("lrp.z", model).analyze(images)
np.testing.assert_allclose(relevance.sum(axis=(1, 2, 3)), model.predict(images).max(axis=1), atol=1e-4)
slopes = innvestigate.create_analyzer("gradient", model).analyze(images)
np.testing.assert_allclose(slopes * images, relevance, atol=1e-4)
assert innvestigate.create_analyzer("guided_backprop", model).analyze(images).shape == images.shape
