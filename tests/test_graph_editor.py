"""What editing a graph does to its sessions and its gradients, where 1.15 gives stale answers or none."""

import numpy as np
import pytest

import stillflow as tf

pytestmark = pytest.mark.parametrize("tier", ["never", "always"], indirect=True)


def test_a_session_sees_edits_made_after_it_ran(tier):
    editor = tf.contrib.graph_editor
    with tf.Graph().as_default(), tf.Session() as sess:
        calls, x, one = tf.Variable(0), tf.placeholder(tf.float32, []), tf.constant(1.0)
        y = x + one
        call = sess.make_callable(y, [x])
        sess.run(calls.initializer)
        assert call(3.0) == 4
        editor.reroute_ts(x * x, one)
        assert call(3.0) == sess.run(y, {x: 3.0}) == 12
        counted = calls.assign_add(1).op
        editor.add_control_inputs(y.op, counted)
        call(3.0)
        editor.remove_control_inputs(y.op, counted)
        call(3.0)
        assert sess.run(calls) == 1


def test_shapes_follow_a_rerouted_constant(tier):
    with tf.Graph().as_default(), tf.Session() as sess:
        sizes, fed = tf.constant([2, 3]), tf.placeholder(tf.int32, [2])
        y = tf.reshape(tf.range(6.0), sizes) + 1
        sums = tf.reduce_sum(y, 1)
        assert sess.run(sums).tolist() == [6, 15]
        tf.contrib.graph_editor.reroute_ts(fed, sizes)
        shape, sums = sess.run([tf.shape(y), sums], {fed: [3, 2]})
        assert (shape.tolist(), sums.tolist()) == ([3, 2], [3, 7, 11])


@pytest.mark.parametrize("whole", [False, True])
def test_copied_branches_and_loops_have_gradients(tier, whole):
    def model(x, flag):
        factor = tf.cond(flag, lambda: x * x, lambda: x + 1)
        return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * factor + 1), (0, x))[1]

    editor = tf.contrib.graph_editor
    with tf.Graph().as_default() as graph, tf.Session() as sess:
        x, other, flag = tf.constant(0.5), tf.constant(1.5), tf.placeholder(tf.bool, [])
        y = model(x, flag)
        if whole:
            copied = editor.copy_with_input_replacements(graph.get_operations()[3:], {x: other})[
                1
            ].transformed(y)
        else:
            copied = editor.graph_replace(y, {x: other})
        direct = model(other, flag)
        pairs = [[z, *tf.gradients(z, other)] for z in (copied, direct)]
        for value in (False, True):
            np.testing.assert_allclose(*sess.run([*pairs, y], {flag: value})[:2], rtol=1e-6)
