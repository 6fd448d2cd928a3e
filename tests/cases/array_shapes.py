"""Shapes, reshaping, and filled tensors."""

import numpy as np

from tests.harness import Cases, integers, normal, raised, static_shape

cases = Cases()
op = cases.op
WORDS = np.array([[b"a", b"bc"], [b"", b"d\0"]], object)


def i32(*values):
    return np.array(values, "int32")


op("shape_size_rank", lambda tf, x: [tf.shape(x), tf.size(x, out_type=tf.int64), tf.rank(x)], normal(2, 3))
op("shape_n", lambda tf, x, y: tf.shape_n([x, y], tf.int64), normal(0, 3), normal())
op("reshape", lambda tf, x: tf.reshape(x, [3, -1, 1]), normal(2, 3), grad=2)
op("reshape_fed", lambda tf, x, shape: tf.reshape(x, shape), normal(2, 3), i32(-1, 2), grad=1)
op("reshape_empty", lambda tf, x: [tf.reshape(x, [-1, 2]), tf.reshape(x, [0, -1])], normal(0, 4))
op("reshape_scalar", lambda tf, x: tf.reshape(x, []), normal(1, 1), grad=1)
op("reshape_mismatch", lambda tf, x: tf.reshape(x, [4, -1]), normal(2, 3))
op("reshape_two_open_sizes", lambda tf, x: tf.reshape(x, [-1, -1]), normal(2, 3))
op("expand_dims", lambda tf, x: [tf.expand_dims(x, -1), tf.expand_dims(x, dim=[1])], normal(2, 3), grad=1)
op("expand_dims_out_of_range", lambda tf, x: tf.expand_dims(x, 3), normal(2, 3))
op("squeeze", lambda tf, x: [tf.squeeze(x), tf.squeeze(x, -1), tf.squeeze(x, [0])], normal(1, 3, 1), grad=1)
op("squeeze_wide_axis", lambda tf, x: tf.squeeze(x, [1]), normal(1, 3))
op("ensure_shape", lambda tf, x: tf.ensure_shape(x, [None, 3]), normal(2, 3), grad=1)
op("ensure_shape_mismatch", lambda tf, x: tf.ensure_shape(x, [3, None]), normal(2, 3))
op("bitcast", lambda tf, x: [tf.bitcast(x, t) for t in (tf.int32, tf.uint8, tf.int64)], normal(3, 2))
op("bitcast_mismatch", lambda tf, x: tf.bitcast(x, tf.int64), normal(3))
op("broadcast_to", lambda tf, x: tf.broadcast_to(x, [2, 3, 2]), normal(3, 1), grad=2)
op("broadcast_to_mismatch", lambda tf, x: tf.broadcast_to(x, [2, 2]), normal(3))
op("broadcast_shapes", lambda tf, a, b: tf.broadcast_dynamic_shape(a, b), i32(2, 1, 3), i32(4, 1))
op("broadcast_shapes_mismatch", lambda tf, a, b: tf.broadcast_dynamic_shape(a, b), i32(2), i32(3))
op("fill", lambda tf, dims, x: tf.fill(dims, x), i32(2, 3), normal(), grad=2)
op("fill_negative", lambda tf, dims: tf.fill(dims, 1.0), i32(2, -3))
op(
    "zeros_and_ones",
    lambda tf, n: [
        tf.zeros([2, 3]),
        tf.ones([2], tf.bool),
        tf.zeros([2], tf.string),
        tf.zeros([n, 2], tf.int64),
        tf.ones([2, 1, n]),
        tf.ones(2, tf.complex64),
        tf.zeros([40, 25])[0, 0],
    ],
    np.int32(2),
)
op(
    "like",
    lambda tf, x: [tf.zeros_like(x), tf.zeros_like(x, tf.int32), tf.ones_like(x), tf.ones_like(x, tf.bool)],
    normal(2, 3),
    grad=1,
)
op("like_unoptimized", lambda tf, x: [f(x, optimize=False) for f in (tf.zeros_like, tf.ones_like)], normal(2))
op("one_hot", lambda tf, x: [tf.one_hot(x, 3), tf.one_hot(x, 4, 5, -1, axis=1)], i32([0, -1], [2, 3]))
op("one_hot_scalar", lambda tf, x, depth: tf.one_hot(x, depth, dtype=tf.int64), np.uint8(1), np.int32(3))
op("one_hot_strings", lambda tf, x: tf.one_hot(x, 2, "on", "off", axis=0), integers(3, high=2))
op("one_hot_mixed_types", lambda tf, x: tf.one_hot(x, 2, 1.0, 0), integers(3))
op(
    "strings",
    lambda tf, x: [
        tf.reshape(x, [-1]),
        tf.squeeze(tf.expand_dims(x, 0)),
        tf.zeros_like(x),
        tf.fill([2], "z\0"),
        tf.broadcast_to(x, [2, 2, 2]),
    ],
    WORDS,
)


@cases.probe
def partly_known_shapes_flow_through_shape_arithmetic(tf):
    x = tf.placeholder(tf.float32, [None, 3, 4])
    sizes = tf.shape(x)
    results = [
        tf.reshape(x, [sizes[0], 12]),
        tf.reshape(x, tf.concat([sizes[:1], [2, 6]], 0)),
        tf.zeros(sizes),
        tf.ones(tf.stack([sizes[0], 5])),
        tf.fill(sizes[1:], 1),
        tf.tile(x, [sizes[0], 2, 1]),
        tf.slice(x, [0, 1, 0], [sizes[0], -1, 2]),
        tf.pad(x, [[sizes[0], 0], [1, 1], [0, 2]]),
        tf.broadcast_to(x, [2, sizes[0], 3, 4]),
    ]
    return [static_shape(result) for result in results]


@cases.probe
def shapes_may_be_given_in_many_forms(tf):
    shape = tf.TensorShape([2, 3])
    forms = [shape, shape[0], [shape[0], 4], np.array([2, 3]), (), [2.0], tf.constant([2], tf.int64)]
    return [static_shape(tf.zeros(form)) for form in forms], tf.get_default_graph().version


@cases.probe
def bad_arguments(tf):
    x = tf.placeholder(tf.float32, [None, 3])
    return [
        raised(tf.zeros, [None, 3]),
        raised(tf.zeros, x.shape),
        raised(tf.zeros, [-1, 3]),
        raised(tf.zeros, [x.shape[0], 3]),
        raised(tf.ones, [2], tf.string),
        raised(tf.fill, 3, 1),
        raised(tf.reshape, x, [None, 3]),
        raised(tf.reshape, x, [-1.0, 3.0]),
        raised(tf.expand_dims, x),
        raised(tf.squeeze, x, [0], squeeze_dims=[0]),
        raised(tf.broadcast_static_shape, tf.TensorShape([2]), tf.TensorShape([3])),
        str(tf.broadcast_static_shape(x.shape, tf.TensorShape([2, 1, 1]))),
    ]
