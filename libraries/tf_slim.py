# /// script
# dependencies = ["tf-slim==1.1.0", "six==1.17.0"]
# ///
"""Stacked layers learn exclusive-or in slim's own loop, and its metrics score the checkpoint."""

import numpy as np
import tensorflow.compat.v1 as tf
import tf_slim as slim

BITS = np.float32([[0, 0], [0, 1], [1, 0], [1, 1]])
ODD = BITS.sum(axis=1, keepdims=True) % 2


def logits():
    hidden = slim.stack(
        tf.constant(BITS), slim.fully_connected, [16, 16], activation_fn=tf.tanh, scope="body"
    )
    return slim.linear(slim.layer_norm(hidden), 1, scope="head")


with tf.Graph().as_default():
    tf.set_random_seed(1)
    loss = tf.losses.sigmoid_cross_entropy(ODD, logits())
    train = slim.learning.create_train_op(loss, tf.train.AdamOptimizer(0.05), clip_gradient_norm=2.0)
    slim.learning.train(train, "run", number_of_steps=60)

with tf.Graph().as_default():
    chances = tf.sigmoid(logits())
    values, updates = slim.metrics.aggregate_metric_map(
        {
            "accuracy": slim.metrics.streaming_accuracy(tf.round(chances), ODD),
            "f1": slim.metrics.f1_score(ODD, chances),
        }
    )
    latest = tf.train.latest_checkpoint("run")
    scores = slim.evaluation.evaluate_once("", latest, "scores", eval_op=updates, final_op=values)
assert scores["accuracy"] == 1 and scores["f1"] > 0.99, scores
