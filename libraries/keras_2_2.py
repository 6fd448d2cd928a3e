# /// script
# dependencies = ["keras==2.2.4"]
# ///
"""A model with two inputs learns a sum, and comes back whole from its file."""

import keras
import numpy as np
from keras import layers

random = np.random.RandomState(1)
words = random.randint(5, size=(96, 3))
extra = random.randn(96, 1).astype("float32")
target = (words == 0).sum(axis=1, keepdims=True) + extra

word_input = keras.Input((3,), dtype="int32")
extra_input = keras.Input((1,))
summary = layers.GRU(8)(layers.Embedding(5, 4)(word_input))
model = keras.Model([word_input, extra_input], layers.Dense(1)(layers.concatenate([summary, extra_input])))
model.compile(keras.optimizers.Adam(0.05), "mse")
losses = model.fit([words, extra], target, epochs=15, verbose=0).history["loss"]
assert losses[-1] < losses[0] / 4, losses

model.save("model.h5")
loaded = keras.models.load_model("model.h5")
np.testing.assert_allclose(loaded.predict([words, extra]), model.predict([words, extra]), atol=1e-5)
