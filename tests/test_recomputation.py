"""Recomputed gradients equal the ordinary ones, and need less memory."""

import tracemalloc

import jax
import numpy as np
import pytest

import stillflow as tf
from tests.harness import normal


def with_dropout(wrap, x, w):
    return wrap(lambda x: tf.nn.dropout(tf.tanh(x @ w), rate=0.5, seed=1))(x)


def nested(wrap, x, w):
    return wrap(lambda h: wrap(lambda h: tf.tanh(h @ w))(h * x) * h)(tf.sin(x))


def around_a_branch(wrap, x, w):
    return wrap(lambda h: tf.sin(tf.cond(h[0, 0] < 9, lambda: tf.tanh(h @ w), lambda: h)) * h)(x * 2)


def in_a_loop(wrap, x, w):
    return tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, wrap(tf.tanh)(h @ w)), (0, x))[1]


def second_order(wrap, x, w):
    return tf.gradients(wrap(lambda h: tf.tanh(h @ w) ** 2)(x), x)[0]


def around_a_block(wrap, x, w):
    def block(h):
        halves = [lambda a: tf.tanh(a @ w) * x, lambda a: tf.cond(x[0, 0] < 9, lambda: a * a, lambda: a)]
        return tf.add(*tf.contrib.layers.rev_block(h, h, *halves, 2, is_training=wrap is tf.recompute_grad))

    return wrap(block)(x / 4)


@pytest.mark.parametrize(
    "model", [with_dropout, nested, around_a_branch, in_a_loop, second_order, around_a_block]
)
def test_gradients_are_the_ordinary_ones(model):
    with tf.Graph().as_default(), tf.Session() as sess:
        x, w = tf.constant(normal(4, 3)), tf.Variable(normal(3, 3))
        found = [tf.gradients(model(wrap, x, w) ** 2, [x, w]) for wrap in (tf.recompute_grad, lambda f: f)]
        sess.run(w.initializer)
        for recomputed, ordinary in zip(*sess.run(found)):
            np.testing.assert_allclose(recomputed, ordinary, rtol=1e-4, atol=1e-5)


def test_an_imported_graph_recomputes_too():
    with tf.Graph().as_default() as graph:
        tf.identity(tf.recompute_grad(tf.exp)(tf.constant(2.0, name="x")), "y")
    with tf.Graph().as_default(), tf.Session() as sess:
        x, y = tf.import_graph_def(graph.as_graph_def(), return_elements=["x:0", "y:0"])
        assert sess.run(tf.gradients(y, x)) == pytest.approx([np.exp(2)])


def peak_bytes(tier, monkeypatch, network):
    """NumPy's highest use in a training step, or the scratch space that XLA reserves for it."""
    reserved, compile_plainly = [], jax.stages.Lowered.compile

    def compile_and_note(*args, **kwargs):
        compiled = compile_plainly(*args, **kwargs)
        reserved.append(compiled.memory_analysis().temp_size_in_bytes)
        return compiled

    with tf.Graph().as_default(), tf.Session() as sess, monkeypatch.context() as patch:
        x = tf.placeholder(tf.float32, [4096, 16])
        tf.Variable(normal(16, 16))
        step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_mean(network(x)))
        sess.run(tf.global_variables_initializer())
        patch.setattr(jax.stages.Lowered, "compile", compile_and_note)
        if tier == "never":
            tracemalloc.start()
        sess.run(step, {x: np.ones(x.shape, np.float32)})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak if tier == "never" else max(reserved)


@pytest.mark.parametrize("tier", ["never", "always"], indirect=True)
def test_memory_is_saved(tier, monkeypatch):
    def block(x):
        weights = tf.trainable_variables()[0]
        return tf.tanh(tf.tanh(tf.tanh(x @ weights) @ weights) @ weights)

    def stacked(function):
        return lambda x: function(function(function(function(function(function(x))))))

    def reversible(x):
        return tf.contrib.layers.rev_block(x, x * 2, block, block, 3)[1]

    plain = peak_bytes(tier, monkeypatch, stacked(block))
    assert peak_bytes(tier, monkeypatch, stacked(tf.recompute_grad(block))) < 0.7 * plain
    assert peak_bytes(tier, monkeypatch, reversible) < 0.7 * plain
