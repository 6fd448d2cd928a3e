# /// script
# dependencies = ["keras-vis==0.4.1", "keras==2.2.4"]
# ///
"""Saliency finds the one pixel that a network looks at, with plain and with guided gradients."""

import keras
import numpy as np
from vis.visualization import visualize_activation, visualize_saliency

model = keras.Sequential(
    [
        keras.layers.Flatten(input_shape=(4, 4, 1)),
        keras.layers.Dense(1, activation="relu"),
        keras.layers.Dense(1),
    ]
)
model.set_weights([np.eye(16)[:, 6:7], np.ones(1), np.ones((1, 1)), np.zeros(1)])

for modifier in (None, "guided"):
    heat = visualize_saliency(model, -1, 0, np.ones((4, 4, 1)), backprop_modifier=modifier)
    assert heat[..., 0].argmax() == 6, heat
assert visualize_activation(model, -1, 0, max_iter=3).shape == (4, 4, 1)
