import re

import jax
import numpy as np

import stillflow as tf
from stillflow.runtime.backends.compiled.executable import Executable
from tests.passes.graphs import fed


def test_only_what_the_host_needs_leaves_the_device(watch):
    (x,), feed = fed([20])
    staying, leaving = tf.sin(x), tf.cos(x)
    after = watch("insert_transfers", staying + tf.py_func(np.negative, [leaving], tf.float32), feed).after
    kept = re.search(r"(%\d+): \S+ = Sin", after)[1]
    assert after.count("to host") == 2 and f"transfer({kept})" not in after


def test_a_value_goes_straight_to_another_device(watch):
    (x,), feed = fed([2])
    with tf.device("/cpu:1"):
        far = tf.sin(x)
    assert re.findall(r"transfer\S+ to (\S+)", watch("insert_transfers", far + 1, feed).after) == [
        "CPU:0",
        "host",
    ]


def test_a_compiled_segment_is_given_the_array_of_the_one_before(watch, monkeypatch):
    given, call = [], Executable._call
    monkeypatch.setattr(Executable, "_call", lambda self, inputs: given.append(inputs) or call(self, inputs))
    (x,), feed = fed([20])
    y = tf.sin(x)
    watch("insert_transfers", y + tf.py_func(np.negative, [tf.cos(y)], tf.float32), feed)
    assert [isinstance(value, jax.Array) for value in given[-1]] == [True, False]


def test_an_old_version_that_was_set_aside_outlives_the_next_write(tier):
    variable = tf.Variable(tf.ones([50_000]), use_resource=True)
    old = variable.read_value()
    with tf.control_dependencies([tf.py_func(lambda _: 0, [tf.sin(old)], tf.int64)]):
        write = variable.assign_add(tf.ones([50_000]), read_value=False)
    with tf.control_dependencies([write]), tf.control_dependencies([tf.py_func(int, [], tf.int64)]):
        total = tf.reduce_mean(old * 10 + variable.read_value())
    with tf.Session() as sess:
        sess.run(variable.initializer)
        assert [sess.run(total) for _ in range(3)] == [12, 23, 34]
