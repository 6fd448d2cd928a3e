import re

import stillflow as tf
from tests.passes.graphs import fed


def places(text):
    return re.findall(r"segment\(.*\) on (\S+)", text)


def test_a_summary_of_the_loss_does_not_cut_the_step(watch):
    weight = tf.Variable([1.0, 2.0])
    loss = tf.reduce_sum(tf.sin(weight))
    fetches = [tf.as_string(loss), tf.train.GradientDescentOptimizer(0.1).minimize(loss)]
    assert places(watch("cut", fetches).after) == ["CPU:0", "host"]


def test_a_size_that_data_decides_ends_a_segment(watch):
    lengths = tf.placeholder(tf.int32, [20])
    change = watch("cut", tf.range(tf.reduce_max(lengths)) * 2, {lengths: [3] * 20})
    assert places(change.after) == ["CPU:0", "CPU:0"]


def test_what_cannot_be_traced_is_cut_out_again(watch):
    (x,), feed = fed([1])
    grown = tf.while_loop(
        lambda y: tf.size(y) < 4, lambda y: tf.concat([y, y], 0), [x], [tf.TensorShape([None])]
    )
    assert watch("cut", tf.sin(grown), feed).results.shape == (4,)


def test_each_device_gets_its_own_segments(watch):
    (x,), feed = fed([2])
    with tf.device("/cpu:1"):
        far = tf.sin(x)
    assert places(watch("cut", far + 1, feed).after) == ["CPU:1", "CPU:0"]
