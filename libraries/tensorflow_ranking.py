# /// script
# dependencies = ["tensorflow-ranking==0.1.6", "six==1.17.0"]
# ///
"""A ranking Estimator learns to order documents that it reads as serialized lists of examples."""

import numpy as np
import tensorflow as tf
import tensorflow_ranking as tfr

random = np.random.RandomState(0)


def document():
    grade = random.randint(3)
    values = {"signal": grade + random.randn() / 9, "grade": grade}
    features = {key: tf.train.Feature(float_list=tf.train.FloatList(value=[x])) for key, x in values.items()}
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


# A list of examples has the wire format of a list of byte strings.
queries = [tf.train.BytesList(value=[document() for _ in range(4)]).SerializeToString() for _ in range(16)]


def examples():
    spec = {key: tf.FixedLenFeature([1], tf.float32, [-1.0]) for key in ("signal", "grade")}
    features = tfr.data.parse_from_example_list(tf.constant(queries), 4, example_feature_spec=spec)
    return features, features.pop("grade")[..., 0]


def score(context, group, mode, params, config):
    return tf.layers.dense(
        tf.layers.flatten(group["signal"]), 1, kernel_initializer=tf.constant_initializer(-1)
    )


head = tfr.head.create_ranking_head(
    tfr.losses.make_loss_fn("pairwise_logistic_loss", lambda_weight=tfr.losses.create_ndcg_lambda_weight()),
    eval_metric_fns={"ndcg": tfr.metrics.make_ranking_metric_fn("ndcg")},
    optimizer=tf.train.AdamOptimizer(0.2),
)
columns = {"signal": tf.feature_column.numeric_column("signal")}


def transform(features, mode):
    return tfr.feature.encode_listwise_features(
        features, context_feature_columns={}, example_feature_columns=columns, mode=mode
    )


ranker = tf.estimator.Estimator(tfr.model.make_groupwise_ranking_fn(score, 1, head, transform))
assert ranker.train(examples, steps=20).evaluate(examples, steps=1)["ndcg"] > 0.98
