"""What there is to see of a model: its variables, collections, results, gradients and updates."""

import zlib

import numpy as np

from tests.harness import normal, static_shape, uniform

_RANDOM = ("RandomUniform", "TruncatedNormal", "RandomStandardNormal")
_COMPARED_BY_VALUE = ("update_ops", "regularization_losses", "updates", "cond_context")


def collections(tf):
    graph = tf.get_default_graph()
    keys = [
        key for key in graph.get_all_collection_keys() if isinstance(key, str) and graph.get_collection(key)
    ]
    return {key: [x.name for x in graph.get_collection(key)] for key in keys if key not in _COMPARED_BY_VALUE}


def _first_values(tf, sess):
    """Every random draw is replaced by 0.75, so that the scale of each initializer shows."""
    draws = [op for op in sess.graph.get_operations() if op.type in _RANDOM and "Initializer" in op.name]
    feeds = {op.outputs[0]: np.full(op.outputs[0].shape.as_list(), 0.75) for op in draws}
    values = sess.run([v.initial_value for v in tf.global_variables()], feeds)
    return [[op.type for op in draws], [np.ravel(value)[:2] for value in values]]


def load_weights(tf, sess):
    for v in tf.global_variables():
        if v.dtype.is_floating:
            value = uniform(*v.shape.as_list(), low=0.2, high=1, seed=zlib.crc32(v.name.encode()))
            v.load(value - 0.6 if v.trainable else value, sess)


def _sample(array):
    return [list(np.shape(array)), np.ravel(array)[:: max(np.size(array) // 6, 1)], np.sum(np.abs(array))]


def observe(tf, build, inputs, same_name=True):
    """`build(tf, *placeholders)` gives a tensor. The batch size is hidden from it."""
    given = [tf.placeholder(tf.as_dtype(x.dtype), x.shape and (None,) + x.shape[1:]) for x in inputs]
    output = build(tf, *given)
    variables = tf.global_variables()
    seen = {
        "output": [output.name if same_name else None, output.dtype.name, static_shape(output)],
        "variables": [[v.name, v.shape.as_list(), v.dtype.name] for v in variables],
        "collections": collections(tf),
    }
    updates = tf.get_collection("update_ops") + tf.get_collection("updates")
    sources = [x for x in given if x.dtype.is_floating] + tf.trainable_variables()
    gradients = tf.gradients(tf.sin(3 * output), sources)
    gradients = [tf.convert_to_tensor(gradient) for gradient in gradients if gradient is not None]
    feeds = dict(zip(given, inputs))
    with tf.Session() as sess:
        seen["first values"] = _first_values(tf, sess)
        sess.run(tf.global_variables_initializer())
        load_weights(tf, sess)
        results = sess.run([output] + gradients + tf.get_collection("regularization_losses"), feeds)
        for _ in range(2 * bool(updates)):
            sess.run(updates, feeds)
        state = sess.run([v for v in variables if not v.trainable])
    return dict(seen, results=[_sample(x) for x in results], updates=len(updates), state=state)


def adder(cases):
    def add(name, build, *inputs, same_name=True, tolerance=2e-4, compiled=False):
        """An input is an array, or the shape of one."""
        arrays = [normal(*x) if isinstance(x, tuple) else np.asarray(x) for x in inputs]
        cases.probe(lambda tf: observe(tf, build, arrays, same_name), name, tolerance, compiled)

    return add
