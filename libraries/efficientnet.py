# /// script
# dependencies = ["efficientnet==1.1.1"]
# ///
"""EfficientNet-B0 on tf.keras has the paper's size, and comes back whole from its file."""

import efficientnet.tfkeras as efn
import numpy as np
import tensorflow as tf

model = efn.EfficientNetB0(weights=None, input_shape=(32, 32, 3))
assert model.count_params() == 5330564, model.count_params()
images = np.random.RandomState(9).rand(2, 32, 32, 3)
chances = model.predict(images)
np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-4)

model.save("model.h5")
np.testing.assert_allclose(tf.keras.models.load_model("model.h5").predict(images), chances, atol=1e-6)
