# /// script
# dependencies = ["adanet==0.8.0"]
# ///
"""AdaNet grows an ensemble from a linear and a deep candidate."""

import adanet
import numpy as np
import tensorflow as tf

points = np.random.RandomState(13).randn(64, 2).astype("float32")
labels = (points[:, :1] > points[:, 1:]).astype("int32")


def input_fn():
    return {"x": tf.constant(points)}, tf.constant(labels)


head = tf.contrib.estimator.binary_classification_head()
columns = [tf.feature_column.numeric_column("x", 2)]
candidates = {
    "linear": tf.estimator.LinearEstimator(head, columns, optimizer=lambda: tf.train.AdamOptimizer(0.1)),
    "deep": tf.estimator.DNNEstimator(head, [4], columns, optimizer=lambda: tf.train.AdamOptimizer(0.1)),
}
estimator = adanet.AutoEnsembleEstimator(head, candidates, max_iteration_steps=15, model_dir="model")
estimator.train(input_fn, max_steps=30)
scores = estimator.evaluate(input_fn, steps=1)
assert scores["accuracy"] > 0.9 and scores["global_step"] == 30, scores
