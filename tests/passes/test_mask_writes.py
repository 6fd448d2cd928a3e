import re

import pytest

import stillflow as tf
from tests.harness import normal
from tests.passes.graphs import needs_kernels


def writes(text):
    return re.findall(r"= \w*(?:ScatterAdd|ApplyMomentum)\(.*\)( masked)?", text)


def test_each_scatter_is_made_again_after_the_last_check(watch):
    tables, rows = [tf.Variable(tf.ones([size, 2])) for size in (9, 3)], tf.placeholder(tf.int32, [1])
    first = tf.scatter_add(tables[0], rows, [[1.0, 1.0]])
    step = [tf.scatter_add(first, rows, [[2.0, 2.0]]).op, tf.scatter_add(tables[1], rows, [[1.0, 1.0]]).op]
    assert writes(watch("mask_writes", step, {rows: [1]}).after) == [""] * 3 + [" masked"] * 3
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        with pytest.raises(tf.errors.InvalidArgumentError):
            sess.run(step, {rows: [5]})
        # The host's replay makes the writes that come before the failure, once.
        assert sess.run(tables[0])[5].tolist() == [4, 4]


@needs_kernels
@pytest.mark.parametrize(("can_fail", "expected"), [(False, [""]), (True, [" masked"])])
def test_an_update_after_the_last_check_is_made_once(watch, can_fail, expected):
    weights, rows = tf.Variable(normal(40)), tf.placeholder(tf.int32, [1])
    factor = tf.gather([1.0, 2.0], rows) if can_fail else tf.to_float(rows)
    step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(weights * factor)
    assert writes(watch("mask_writes", step, {rows: [1]}).after) == expected
