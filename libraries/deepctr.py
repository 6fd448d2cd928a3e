# /// script
# dependencies = ["deepctr==0.8.2"]
# ///
"""DeepFM learns a click rate as a Keras model and as an Estimator, and DIEN reads a history."""

import numpy as np
import tensorflow as tf
from deepctr.estimator import DeepFMEstimator
from deepctr.feature_column import DenseFeat, SparseFeat, VarLenSparseFeat
from deepctr.models import DIEN, DeepFM

random = np.random.RandomState(5)
features = {
    "user": random.randint(4, size=128),
    "item": random.randint(1, 5, size=128),
    "price": random.rand(128).astype("float32"),
}
clicks = (features["item"] > 2).astype("float32")

columns = [SparseFeat("user", 4, 4), SparseFeat("item", 5, 4), DenseFeat("price", 1)]
model = DeepFM(columns, columns, dnn_hidden_units=(8,))
model.compile(tf.keras.optimizers.Adam(0.05), "binary_crossentropy")
losses = model.fit(features, clicks, epochs=8, verbose=0).history["loss"]
assert losses[-1] < losses[0] / 3, losses

history = VarLenSparseFeat(SparseFeat("hist_item", 5, 4, embedding_name="item"), 3, length_name="seq_length")
model = DIEN([*columns, history], ["item"], gru_type="AUGRU", dnn_hidden_units=(4,), att_hidden_units=(4,))
model.compile(tf.keras.optimizers.Adam(0.05), "binary_crossentropy")
past = dict(features, hist_item=random.randint(1, 5, size=(128, 3)), seq_length=np.full(128, 3))
losses = model.fit(past, clicks, epochs=8, verbose=0).history["loss"]
assert losses[-1] < losses[0] / 2, losses

fc = tf.feature_column
ids = [fc.categorical_column_with_identity(key, 5) for key in ("user", "item")]
deep = [*(fc.embedding_column(column, 4) for column in ids), fc.numeric_column("price")]
estimator = DeepFMEstimator(ids, deep, dnn_hidden_units=(8,), dnn_optimizer=tf.train.AdamOptimizer(0.05))
estimator.train(tf.estimator.inputs.numpy_input_fn(features, clicks, 32, 10, shuffle=True))
scores = estimator.evaluate(tf.estimator.inputs.numpy_input_fn(features, clicks, shuffle=False))
assert scores["AUC"] > 0.95, scores
