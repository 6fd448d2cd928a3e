import pytest

import stillflow as tf
from tests.passes.graphs import fed


def test_small_results_become_constants(watch):
    (x,), feed = fed([2])
    change = watch("fold_constants", x * (tf.constant(2.0) + 3) + tf.reduce_sum(tf.range(5000.0) * 0), feed)
    assert "Mul(%0, 5.0)" in change.after and "Mul(%0, 5.0)" not in change.before
    assert "Range(" in change.after


def test_a_failure_is_left_for_the_run(watch):
    flag = tf.placeholder(tf.bool, [])
    chosen = tf.cond(flag, lambda: tf.gather([1.0], tf.constant(1) + 1), lambda: 3.0)
    assert "GatherV2" in watch("fold_constants", chosen, {flag: False}).after


def test_what_waited_for_a_folded_node_keeps_its_order():
    queue = tf.FIFOQueue(2, tf.int32, [()])
    with tf.control_dependencies([queue.enqueue(1), queue.enqueue(2)]):
        folded = tf.constant(1) + 1
    with tf.control_dependencies([folded]):
        size = queue.size()
    assert tf.Session().run(size) == 2


def test_a_constant_from_a_branch_that_is_not_taken_has_no_value():
    flag = tf.placeholder(tf.bool, [])
    _, taken = tf.raw_ops.Switch(data=tf.constant(1.0), pred=flag)
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not have value"):
        tf.Session().run(taken + 1, {flag: False})
