"""Kernels flush denormals, as TensorFlow's do, and the program's own arithmetic keeps them."""

import platform

import numpy as np
import pytest

import stillflow as tf

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="TensorFlow too flushes only on x86")


def keeps_denormals():
    return np.finfo(np.float32).tiny / 16 * 16 > 0


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_kernels_flush_results_and_inputs(tier, dtype):
    tiny = np.finfo(dtype).tiny
    x = tf.placeholder(dtype, [])
    with tf.Session() as sess:
        assert sess.run(x * 0.25, {x: tiny}) == 0
        assert sess.run(x * 1e10, {x: tiny / 4}) == 0
        assert sess.run(tf.py_func(lambda y: y, [x], x.dtype) * 0.25, {x: tiny}) == 0
    assert keeps_denormals()


def test_the_program_keeps_them_in_callbacks_and_after_an_error(tier):
    generated = tf.data.Dataset.from_generator(lambda: iter([keeps_denormals()]), tf.bool).prefetch(1)
    in_loop = tf.map_fn(lambda _: tf.py_func(keeps_denormals, [], tf.bool), tf.ones(2), tf.bool)
    index = tf.placeholder(tf.int32)
    with tf.Session() as sess:
        assert sess.run(generated.make_one_shot_iterator().get_next())
        assert sess.run(in_loop).all()
        with pytest.raises(tf.errors.InvalidArgumentError):
            sess.run(tf.gather([1.0], index), {index: 5})
    assert keeps_denormals()
