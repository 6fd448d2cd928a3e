"""Slices, Python's indexing, and masks."""

import numpy as np

from tests.cases.array_shapes import WORDS, i32
from tests.harness import Cases, normal, raised

cases = Cases()
op = cases.op
A, CUBE = normal(3, 4), normal(2, 3, 4)

op("slice", lambda tf, x: tf.slice(x, [1, 1], [-1, 2]), A, grad=2)
op("slice_fed_start", lambda tf, x, i: tf.slice(x, [0, i], [-1, 2]), A, np.int32(1), grad=2)
op("slice_fed_open_end", lambda tf, x, begin: tf.slice(x, begin, [1, -1]), A, i32(2, 1), grad=1)
op("slice_fed_sizes", lambda tf, x, begin, size: tf.slice(x, begin, size), A, i32(3, 1), i32(0, -1), grad=1)
op("slice_out_of_bounds", lambda tf, x, i: tf.slice(x, [0, i], [1, 2]), A, np.int32(3))
op("slice_too_long", lambda tf, x: tf.slice(x, [0, 0], [1, 5]), A)
op("positions", lambda tf, x: [x[1], x[-1, 2], x[..., 0], x[0, 1, 2]], CUBE, grad=2)
op("ranges", lambda tf, x: [x[1:], x[:, ::2, 1:-1], x[::-1, 2:0:-1, ::-3], x[:, -9:9]], CUBE, grad=2)
op("new_axes", lambda tf, x: [x[None], x[:, None, ..., None, 1], x[()], x[...]], CUBE, grad=1)
op("empty_ranges", lambda tf, x: [x[2:1], x[:, 9:], x[0:0:-1]], A, grad=1)
op("scalar", lambda tf, x: [x[None], x[...]], normal(), grad=1)
op("fed_position", lambda tf, x, i: [x[i], x[:, i], x[..., i, None], x[1, i]], CUBE, np.int32(-2), grad=2)
op("fed_range", lambda tf, x, i: [x[i:], x[:, :i, ::2], x[::i]], CUBE, np.int64(2), grad=1)
op("fed_position_out_of_range", lambda tf, x, i: x[:, i], A, np.int32(4))
op("position_out_of_range", lambda tf, x: x[-4], A)
op("too_many_indices", lambda tf, x: x[0, 0, 0], A)
op("zero_step", lambda tf, x: x[::0], A)
op("two_ellipses", lambda tf, x: x[..., 0, ...], A)
op("strided_slice", lambda tf, x: tf.strided_slice(x, [0, 1], [2, 9], shrink_axis_mask=1), A, grad=1)
op("strided_slice_masks", lambda tf, x: tf.strided_slice(x, [1, 1], [2, 2], [1, -1], 1, 2), A, grad=1)
op("boolean_mask", lambda tf, x, m: tf.boolean_mask(x, m), A, [True, False, True], grad=1)
op("boolean_mask_inner", lambda tf, x, m: tf.boolean_mask(x, m, axis=1), CUBE, A > 0, grad=1)
op("boolean_mask_mismatch", lambda tf, x, m: tf.boolean_mask(x, m), A, [True, False, True, True])
op("boolean_index", lambda tf, x: x[x > 0], A, grad=1)
op(
    "sequence_mask",
    lambda tf, n: [tf.sequence_mask(n), tf.sequence_mask(n, 2, tf.float32)],
    i32([1, 3], [0, -1]),
)
op("sequence_mask_empty", lambda tf, n: tf.sequence_mask(n), np.zeros(0, "int64"))
op(
    "strings",
    lambda tf, x: [x[1, 1], x[:, ::-1], tf.slice(x, [0, 1], [1, 1]), x[np.array([False, True])]],
    WORDS,
)


@cases.probe
def sizes_as_indices(tf):
    x, unknown = tf.constant(A), tf.Dimension(None)
    results = [x[x.shape[0] - 1], x[: x.shape[0]], x[unknown:], x[np.int64(1)], x[[0, 1]], x[0 : 2**40]]
    with tf.Session() as sess:
        return sess.run(results), tf.get_default_graph().version


@cases.probe
def sizes_by_their_conversion_methods(tf):
    return [[size.__int__(), size.__long__()] for size in tf.TensorShape([None, 3])]


@cases.probe
def bad_indices(tf):
    x = tf.constant(A)
    keys = [1.0, "a", np.array([0, 1]), tf.constant([0]), tf.constant(0.0), slice(0.5), True]
    return [raised(x.__getitem__, key) for key in keys] + [raised(x[0].assign, 1.0)]


@cases.probe
def assigning_to_slices(tf):
    observed = []
    for use_resource in (False, True):
        variable, row = tf.Variable(A, use_resource=use_resource), tf.placeholder(tf.int32, [])
        writes = [variable[row].assign(tf.ones([4])), variable[::2, 1:3].assign([[5, 6], [7, 8]])]
        with tf.Session() as sess:
            sess.run(variable.initializer)
            observed += [sess.run(write, {row: 1}) for write in writes]
            observed.append(raised(sess.run, variable[0].assign(1.0)))
            observed += [raised(sess.run, writes[0], {row: 3}), sess.run(variable)]
    return observed
