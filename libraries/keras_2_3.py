# /// script
# dependencies = ["keras==2.3.1"]
# ///
"""A masked bidirectional tagger, with a metric that keeps state."""

import keras
import numpy as np
from keras import layers

words = np.random.RandomState(4).randint(4, size=(64, 5))
tags = (words == 2)[..., None]

model = keras.Sequential(
    [
        layers.Embedding(4, 3, mask_zero=True, input_length=5),
        layers.Bidirectional(layers.SimpleRNN(3, return_sequences=True)),
        layers.TimeDistributed(layers.Dense(1, activation="sigmoid")),
    ]
)
model.compile(keras.optimizers.Adam(0.1), "binary_crossentropy", metrics=[keras.metrics.Recall()])
model.fit(words, tags, epochs=15, verbose=0)
loss, recall = model.evaluate(words, tags, verbose=0)
assert loss < 0.1 and recall > 0.95, (loss, recall)
