"""Gathering, scattering, searching, sorting and embedding lookups."""

import numpy as np

from tests.cases.array_shapes import WORDS, i32
from tests.harness import Cases, integers, normal, raised

cases = Cases()
op = cases.op
A, CUBE = normal(3, 4), normal(2, 3, 4)
POINTS = i32([0, 1], [2, 3], [0, 1])

op("gather", lambda tf, x, i: tf.gather(x, i), A, i32([2, 0], [2, 1]), grad=2)
op("gather_scalar", lambda tf, x, i: tf.gather(x, i), normal(3), np.int64(1), grad=1)
op("gather_nothing", lambda tf, x, i: tf.gather(x, i), A, i32(), grad=1)
op("gather_axis", lambda tf, x, i: tf.gather(x, i, axis=-2), CUBE, i32([2, 0], [2, 1]), grad=2)
op("gather_fed_axis", lambda tf, x, axis: tf.gather(x, [1, 1], axis=axis), A, np.int32(1), grad=1)
op("gather_batches", lambda tf, x, i: tf.gather(x, i, batch_dims=1), A, i32([3, 3], [0, 1], [2, 0]))
op("gather_batches_axis", lambda tf, x, i: tf.gather(x, i, axis=2, batch_dims=1), CUBE, i32([3], [0]))
op("batch_gather", lambda tf, x, i: tf.batch_gather(x, i), CUBE, i32([2, 2], [0, 1]), same_graph=False)
op("gather_negative", lambda tf, x, i: tf.gather(x, i), A, i32(0, -1))
op("gather_too_far", lambda tf, x, i: tf.gather(x, i, axis=1), A, i32(4))
op("gather_old", lambda tf, x, i: tf.raw_ops.Gather(params=x, indices=i), A, i32(1, 1), grad=1)
op("gather_nd", lambda tf, x, i: tf.gather_nd(x, i), A, POINTS, grad=2)
op("gather_nd_rows", lambda tf, x, i: tf.gather_nd(x, i), CUBE, i32([1], [1]), grad=1)
op("gather_nd_one_point", lambda tf, x, i: tf.gather_nd(x, i), A, i32(2, 1))
op("gather_nd_whole", lambda tf, x, i: tf.gather_nd(x, i), A, np.zeros((2, 0), "int32"))
op("gather_nd_too_far", lambda tf, x, i: tf.gather_nd(x, i), A, i32([0, 4]))
op("gather_nd_too_deep", lambda tf, x, i: tf.gather_nd(x, i), A, i32([0, 0, 0]))
op(
    "gather_nd_batches",
    lambda tf, x: tf.gather_nd(tf.ensure_shape(x, [None] * 3), [[[2], [0]], [[1], [1]]], batch_dims=1),
    CUBE,
    grad=1,
    same_graph=False,
)
op("scatter_nd", lambda tf, i, x: tf.scatter_nd(i, x, [3, 4]), POINTS, normal(3), grad=2)
op("scatter_nd_rows", lambda tf, i, x: tf.scatter_nd(i, x, [5, 4]), i32([4], [0], [4]), A, grad=1)
op("scatter_nd_too_far", lambda tf, i, x: tf.scatter_nd(i, x, [3, 3]), POINTS, normal(3))
op("scatter_nd_mismatch", lambda tf, i, x: tf.scatter_nd(i, x, [3, 4]), POINTS, normal(2))
op("scatter_update", lambda tf, x, i, y: tf.tensor_scatter_update(x, i, y), A, POINTS[:2], normal(2), grad=2)
op("scatter_add", lambda tf, x, i, y: tf.tensor_scatter_add(x, i, y), A, POINTS, normal(3), grad=1)
op("scatter_sub", lambda tf, x, i, y: tf.tensor_scatter_nd_sub(x, i, y), A, POINTS, normal(3), grad=1)
op("where", lambda tf, x: [tf.where(x > 0), tf.where_v2(tf.nn.relu(x))], A)
op("where_scalar", lambda tf, x: tf.where(x), True)
op("where_selects", lambda tf, x: [tf.where(x > 0, x, -x), tf.where_v2(x > 0, x, 0.0)], A, grad=1)
op("unique", lambda tf, x: [tf.unique(x), tf.unique_with_counts(x, tf.int64)], i32(4, 1, 4, 0, 1, 4))
op("unique_floats", lambda tf, x: tf.unique(x), np.float32([np.nan, 1, np.nan, 1]))
op("unique_empty", lambda tf, x: tf.unique_with_counts(x), i32())
op("unique_matrix", lambda tf, x: tf.unique(x), POINTS)
op("setdiff1d", lambda tf, x, y: tf.setdiff1d(x, y), i32(5, 1, 2, 5, 3), i32(3, 1))
op(
    "searchsorted",
    lambda tf, x, y: [tf.searchsorted(x, y), tf.searchsorted(x, y, "right", tf.int64)],
    i32([0, 3, 3, 3, 9], [1, 2, 3, 4, 5]),
    i32([3, -1, 10], [5, 1, 4]),
)
op("unravel_index", lambda tf, i: [tf.unravel_index(i, [3, 4]), tf.unravel_index(7, [3, 4])], i32(0, 7, 11))
op("sort", lambda tf, x: [tf.sort(x), tf.sort(x, direction="DESCENDING")], A, grad=1)
op("argsort_ties", lambda tf, x: [tf.argsort(x), tf.argsort(x, -1, "DESCENDING")], integers(2, 6, high=3))
op("sort_axis", lambda tf, x: [tf.sort(x, 0), tf.argsort(x, 1)], CUBE, grad=1, same_graph=False)
op("lookup", lambda tf, x, i: tf.nn.embedding_lookup(x, i), A, i32([2, 0], [2, 1]), grad=1)
op("lookup_max_norm", lambda tf, x, i: tf.nn.embedding_lookup(x, i, max_norm=1.5), A, i32(2, 0, 1), grad=1)
op(
    "lookup_mod",
    lambda tf, x, y, i: tf.nn.embedding_lookup([x, y], i),
    A,
    normal(2, 4),
    i32([4, 1], [3, 4]),
    grad=1,
)
op(
    "lookup_div",
    lambda tf, x, y, i: tf.nn.embedding_lookup([x, y], i, "div", max_norm=1.5),
    A,
    normal(2, 4),
    np.int64([4, 2, 3, 0]),
    grad=1,
)
op(
    "strings",
    lambda tf, x: [
        tf.gather(x, [1, 0], axis=1),
        tf.gather(tf.gather(x, 1), 1),
        tf.gather_nd(x, [1, 1]),
        tf.unique(tf.tile(tf.reshape(x, [-1]), [2])),
        tf.setdiff1d(tf.reshape(x, [-1]), ["a", "d"]),
    ],
    WORDS,
)


@cases.probe
def variables_as_tables(tf):
    partitioner = tf.fixed_size_partitioner(2)
    tables = [
        tf.Variable(A),
        tf.Variable(A, use_resource=True),
        tf.get_variable(
            "table", initializer=tf.constant_initializer(2.0), shape=[3, 4], partitioner=partitioner
        ),
    ]
    rows = [tf.nn.embedding_lookup(table, [2, 0, 2], "div") for table in tables]
    rows += [tf.gather(tables[1], [1]), tf.gather_nd(tables[1], [[1, 2]])]
    names = [row.name for row in rows], tf.get_default_graph().version
    gradients = tf.gradients(rows[:3], tf.trainable_variables())
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return names, sess.run([rows, [[gradient.indices, gradient.values] for gradient in gradients]])


@cases.probe
def bad_arguments(tf):
    x = tf.constant(A)
    return [
        raised(tf.gather, x, [0.0]),
        raised(tf.gather, x, [0], axis=2),
        raised(tf.gather, 1.0, [0]),
        raised(tf.where, x > 0, x),
        raised(tf.sort, x, direction="UP"),
        raised(tf.searchsorted, x, x, "middle"),
        raised(tf.nn.embedding_lookup, [], [0]),
        raised(tf.nn.embedding_lookup, [x, x], [0], "hash"),
    ]


@cases.probe(compiled=False)
def scatters_refused_while_building(tf):
    return [
        raised(tf.scatter_nd, [[0]], [1.0], [0]),
        raised(tf.scatter_nd, [0, 2], [1.0, 2.0], [4]),
        raised(tf.tensor_scatter_nd_add, tf.zeros([4]), [0, 2], [1.0, 2.0]),
        raised(tf.scatter_nd, [1], [1.0], [4]),
    ]
