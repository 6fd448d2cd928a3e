# /// script
# dependencies = ["bert4keras==0.7.7"]
# ///
"""A tiny BERT classifier on tf.keras, with the library's extended Adam."""

import json
import os

os.environ["TF_KERAS"] = "1"

import numpy as np
from bert4keras.backend import keras
from bert4keras.models import build_transformer_model
from bert4keras.optimizers import Adam, extend_with_weight_decay

sizes = {"vocab_size": 8, "hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 6}
with open("bert.json", "w") as file:
    json.dump(
        dict(sizes, num_hidden_layers=1, num_attention_heads=2, hidden_act="gelu", hidden_dropout_prob=0),
        file,
    )
bert = build_transformer_model("bert.json")
answer = keras.layers.Dense(1, activation="sigmoid")(keras.layers.GlobalAveragePooling1D()(bert.output))
model = keras.Model(bert.input, answer)
model.compile(
    extend_with_weight_decay(Adam)(learning_rate=0.02, weight_decay_rate=0.01), "binary_crossentropy"
)

tokens = np.random.RandomState(7).randint(1, 8, size=(64, 6))
losses = model.fit([tokens, 0 * tokens], (tokens == 3).any(axis=1), epochs=25, verbose=0).history["loss"]
assert losses[-1] < losses[0] / 2, losses
