"""Runs the commands on model files in this process, and saves small models for them."""

import json

import numpy as np
from typer.testing import CliRunner

import stillflow as tf
from stillflow.cli.commands import app

BATCH = np.arange(8, dtype="float32").reshape(2, 4) / 8


def invoke(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report(*arguments, status=0):
    return json.loads(invoke(*arguments, "--json", status=status).stdout)


def refusal(*arguments):
    return invoke(*arguments, status=2).stderr


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def save_classifier(prefix, classes=3, seed=1, step=None, saver=tf.train.Saver, **variable_options):
    """Gives its logits for BATCH."""
    with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as sess:
        x, labels = tf.placeholder(tf.float32, [None, 4], "x"), tf.placeholder(tf.int32, [None], "labels")
        with tf.device("/job:ps/task:0"), tf.variable_scope("net", **variable_options):
            w = tf.get_variable("w", [4, classes], initializer=tf.random_normal_initializer(seed=seed))
            b = tf.get_variable("b", [classes], initializer=tf.ones_initializer())
        logits = tf.add(tf.matmul(x, w), b, "logits")
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
        tf.train.AdamOptimizer().minimize(tf.reduce_mean(losses, name="loss"))
        sess.run(tf.global_variables_initializer())
        prefix.parent.mkdir(exist_ok=True)
        saver().save(sess, str(prefix), step)
        return sess.run(logits, {x: BATCH})


def export_doubler(folder):
    with tf.Graph().as_default(), tf.Session() as sess:
        x = tf.placeholder(tf.float32, [None, 4], "x")
        y = tf.multiply(x, tf.Variable(2.0, name="factor"), "y")
        sess.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(sess, str(folder), {"in": x}, {"out": y})
