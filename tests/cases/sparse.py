"""Sparse tensors, sets and bags of embeddings."""

import numpy as np

from tests.harness import Cases, integers, normal, raised, static_shape

cases = Cases()
GRID = np.array([[0, 0], [0, 2], [1, 1], [3, 0], [3, 3]]), normal(5), np.array([4, 4])
OTHER = np.array([[0, 2], [2, 1], [3, 3]]), np.float32([-GRID[1][1], 2, -3]), np.array([4, 4])
CUBE = np.array([[0, 0, 1], [0, 0, 2], [0, 1, 0], [1, 1, 2]]), normal(4), np.array([2, 2, 3])
SHUFFLED = GRID[0][[3, 0, 4, 2, 1]], GRID[1], GRID[2]
OUTSIDE = np.array([[0, 0], [1, 4]]), normal(2), np.array([4, 4])
REPEATED = np.array([[0, 1], [0, 1]]), normal(2), np.array([4, 4])
EMPTY = np.zeros((0, 2), np.int64), normal(0), np.array([4, 4])
WORDS = GRID[0], np.array([b"a", b"", b"cc", b"d", b"a"], object), GRID[2]
IDS = GRID[0], np.array([3, 1, 0, 2, 2]), GRID[2]


def ranked(tf, x):
    return tf.SparseTensor(x.indices, x.values, tf.reshape(x.dense_shape, [2]))


def op(name, build, *inputs, grad=0):
    """An input that is a tuple arrives as a SparseTensor, and sparse results are taken apart."""

    def on_parts(tf, *fed):
        parts = iter(fed)
        given = [
            tf.SparseTensor(*(next(parts) for _ in x)) if isinstance(x, tuple) else next(parts)
            for x in inputs
        ]
        results = tf.nest.flatten(build(tf, *given))
        return [[x.indices, x.values, x.dense_shape] if hasattr(x, "indices") else x for x in results]

    flat = [part for x in inputs for part in (x if isinstance(x, tuple) else [x])]
    cases.op(name, on_parts, *flat, grad=grad, same_graph=False)


for label, sample in {
    "grid": GRID,
    "shuffled": SHUFFLED,
    "outside": OUTSIDE,
    "repeated": REPEATED,
    "words": WORDS,
}.items():
    op("to_dense_" + label, lambda tf, x: tf.sparse.to_dense(x), sample, grad=int(sample is GRID))
op("to_dense_default", lambda tf, x, d: tf.sparse.to_dense(x, d, False), SHUFFLED, np.float32(7), grad=1)
op(
    "to_dense_vector",
    lambda tf, i: [tf.sparse_to_dense(i, [5], 1.0), tf.sparse_to_dense(2, [3], 4, 1)],
    [1, 3],
)
op("from_dense", lambda tf, x: [tf.sparse.from_dense(x), tf.sparse.eye(2, 3)], integers(2, 3, high=2))
op("merge", lambda tf, i, x: [tf.sparse_merge(i, x, 5), tf.sparse_to_indicator(i, 5)], IDS, GRID)
op("merge_several", lambda tf, i, x: tf.sparse_merge([i, i], x, [5, 6]), IDS, GRID)
op("reorder", lambda tf, x: tf.sparse_reorder(x), SHUFFLED, grad=1)
op("reshape", lambda tf, x: [tf.sparse_reshape(x, [-1, 2]), tf.sparse_reshape(x, [12])], CUBE, grad=1)
op("reshape_wrong_size", lambda tf, x: tf.sparse_reshape(x, [5, -1]), CUBE)
op("transpose", lambda tf, x: [tf.sparse_transpose(x), tf.sparse_transpose(x, [1, 2, 0])], CUBE, grad=1)
op("concat", lambda tf, a, b: [tf.sparse_concat(axis, [a, b, a]) for axis in (0, -1)], GRID, OTHER)
op("concat_mismatch", lambda tf, a: tf.sparse_concat(0, [a, tf.sparse_reshape(a, [8, 2])]), GRID)
op("concat_expand", lambda tf, a: tf.sparse_concat(0, [a, tf.sparse_reshape(a, [8, 2])], None, True), GRID)
op("split", lambda tf, x: tf.sparse_split(sp_input=x, num_split=3, axis=1), GRID)
op(
    "slice",
    lambda tf, x: [tf.sparse_slice(x, [1, 0], [9, 2]), tf.sparse_slice(x, [3, 0], [1, 9])],
    GRID,
    grad=1,
)
op("retain", lambda tf, x, keep: tf.sparse_retain(x, keep), GRID, [True, False, False, True, True])
op(
    "reset_shape",
    lambda tf, x: [tf.sparse_reset_shape(x), tf.sparse_reset_shape(ranked(tf, x), [5, 5])],
    REPEATED,
)
op("reset_shape_empty", lambda tf, x: tf.sparse_reset_shape(x), EMPTY)
op("reset_shape_smaller", lambda tf, x: tf.sparse_reset_shape(ranked(tf, x), [3, 5]), GRID)
op("fill_empty_rows", lambda tf, x, d: tf.sparse_fill_empty_rows(x, d), SHUFFLED, np.float32(9), grad=1)
op("fill_empty_rows_words", lambda tf, x: tf.sparse_fill_empty_rows(x, "-"), WORDS)
op("add", lambda tf, a, b: [tf.sparse_add(a, b), tf.sparse_add(a, b, 2.5)], GRID, OTHER, grad=1)
op("add_dense", lambda tf, a, b: [tf.sparse_add(a, b), tf.sparse_add(b, a)], SHUFFLED, normal(4, 4), grad=1)
op("extremes", lambda tf, a, b: [tf.sparse_maximum(a, b), tf.sparse_minimum(a, b)], GRID, OTHER)
op("times_dense", lambda tf, a, b: [a * b, a / b], CUBE, normal(2, 1), grad=1)
op("times_scalar", lambda tf, a: [a * 2, a / 2, tf.cast(a, tf.float64)], IDS)
op("elementwise", lambda tf, x: [tf.sqrt(tf.abs(x)), tf.tanh(tf.negative(x)), tf.erf(x)], GRID, grad=1)
op("taken_for_dense", lambda tf, x: tf.matmul(x, tf.ones([4, 1])), GRID)
op(
    "tensor_info",
    lambda tf, x: tf.saved_model.get_tensor_from_tensor_info(tf.saved_model.build_tensor_info(x)),
    GRID,
)
op("times_larger", lambda tf, a, b: a * b, GRID, normal(2, 4, 4))
op("softmax", lambda tf, x: tf.sparse_softmax(x), CUBE, grad=1)
op("softmax_shuffled", lambda tf, x: tf.sparse_softmax(x), SHUFFLED)
op("reduce_sum", lambda tf, x: [tf.sparse_reduce_sum(x, a) for a in (None, 1, [0, -1])], CUBE, grad=1)
op("reduce_max", lambda tf, x: [tf.sparse_reduce_max(x, a, True) for a in (None, 0, 1)], SHUFFLED)
op(
    "reduce_sparse",
    lambda tf, x: [tf.sparse_reduce_sum_sparse(x, 1), tf.sparse_reduce_max_sparse(x, 0, True)],
    CUBE,
)
op("reduce_empty", lambda tf, x: [tf.sparse_reduce_sum(x, 1), tf.sparse_reduce_max(x)], EMPTY)
op(
    "matmul",
    lambda tf, a, b: [
        tf.sparse.matmul(a, tf.transpose(b, [1, 0]) if flip_b else b, flip_a, flip_b)
        for flip_a in (False, True)
        for flip_b in (False, True)
    ],
    SHUFFLED,
    normal(4, 3),
    grad=2,
)
for label, sample in {"outside": OUTSIDE, "repeated": REPEATED, "empty": EMPTY}.items():
    op("matmul_" + label, lambda tf, a, b: tf.sparse_tensor_dense_matmul(a, b), sample, normal(4, 2))
op("matmul_mismatch", lambda tf, a, b: tf.sparse_tensor_dense_matmul(a, b), GRID, normal(3, 2))
op("serialize_many", lambda tf, x: tf.deserialize_many_sparse(tf.serialize_many_sparse(x), tf.string), WORDS)
op("serialize", lambda tf, x: tf.deserialize_many_sparse([tf.serialize_sparse(x)] * 2, tf.float32, 3), GRID)
op(
    "deserialize_wrong_type",
    lambda tf, x: tf.deserialize_many_sparse(tf.serialize_many_sparse(x), tf.int32),
    GRID,
)


def set_operations(tf, a, b):
    return [tf.sets.union(a, b), tf.sets.intersection(a, b), tf.sets.difference(a, b, aminusb=False)]


op("sets_dense", set_operations, integers(2, 2, 3, high=4), integers(2, 2, 4, high=4))
op("sets_mixed", set_operations, integers(4, 2, high=4, dtype="int64"), IDS)
op("sets_sparse", set_operations, WORDS, (OTHER[0], WORDS[1][:3], OTHER[2]))
op("sets_mismatch", set_operations, integers(2, 3), integers(3, 3))
op("set_size", lambda tf, x: tf.sets.size(x), IDS)
op(
    "embedding_lookup_sparse",
    lambda tf, table, ids, weights: [
        tf.nn.embedding_lookup_sparse(table, ids, given, combiner=combiner)[:2]
        for combiner in ("sum", "mean", "sqrtn")
        for given in (None, weights)
    ],
    normal(4, 2),
    IDS,
    GRID,
)
op(
    "safe_embedding_lookup_sparse",
    lambda tf, table, ids, weights: [
        tf.nn.safe_embedding_lookup_sparse([table], ids, *options)
        for options in [(), (weights, "sum", 1), (weights, "sqrtn")]
    ],
    normal(4, 2),
    (CUBE[0], np.array([3, -1, 0, 2]), CUBE[2]),
    (CUBE[0], np.float32([2, 1, -1, 3]), CUBE[2]),
    grad=1,
)


@cases.probe
def placeholders(tf):
    made = [tf.sparse_placeholder(tf.float32, shape, "x") for shape in (None, [4, 4], [None, 4])]
    with tf.Session() as sess:
        values = [sess.run([x, tf.sparse.to_dense(x)], {x: GRID}) for x in made]
    return values, [[x.indices.name, x.values.name, x.dense_shape.name, static_shape(x)] for x in made]


@cases.probe
def static_shapes(tf):
    x = tf.SparseTensor(*GRID)
    results = [
        tf.sparse_reorder(x),
        tf.sparse_reshape(x, [-1, 2]),
        tf.sparse_transpose(x),
        tf.sparse_concat(1, [x, x]),
        tf.sparse_add(x, x),
        tf.sparse_retain(x, [True] * 5),
        tf.sparse_merge(tf.SparseTensor(*IDS), x, 7),
        tf.sparse_reduce_sum(x, 0),
        tf.sparse.matmul(x, normal(4, 2)),
    ]
    return [static_shape(x) for x in results], raised(tf.SparseTensor, [[0, 1]], [1, 2], [2, 2])


@cases.probe
def bytes_from_tensorflow(tf):
    indices = b'\x08\t\x12\x08\x12\x02\x08\x01\x12\x02\x08\x01"\x08\x01' + bytes(7)
    sizes = b'\x08\t\x12\x04\x12\x02\x08\x01"\x08\x03' + bytes(7)
    packed = [[indices, b'\x08\x07\x12\x04\x12\x02\x08\x01"\x02\x01a', sizes]]
    return tf.Session().run(tf.deserialize_many_sparse(packed, tf.string))


@cases.probe
def tensors_map(tf):
    x = tf.SparseTensor(*GRID)
    handles = tf.raw_ops.AddManySparseToTensorsMap(
        sparse_indices=x.indices, sparse_values=x.values, sparse_shape=x.dense_shape, shared_name="map"
    )
    fed = tf.placeholder(tf.int64, [None])
    taken = tf.raw_ops.TakeManySparseFromTensorsMap(sparse_handles=fed, dtype=tf.float32, shared_name="map")
    with tf.Session() as sess:
        feed = {fed: sess.run(handles)[::-1]}
        return list(sess.run(taken, feed)), raised(sess.run, taken, feed)


@cases.probe
def expand_dims(tf):
    return tf.Session().run([tf.sparse.expand_dims(tf.SparseTensor(*GRID), axis) for axis in (0, 1, None)])


@cases.probe
def through_a_loop(tf):
    def step(i, x):
        return i + 1, tf.sparse_concat(0, [x, x * 2.0])

    invariants = [tf.TensorShape([]), tf.TensorShape([2])]
    return tf.Session().run(tf.while_loop(lambda i, x: i < 2, step, [0, tf.SparseTensor(*GRID)], invariants))


@cases.probe
def mask(tf):
    kept = tf.sparse.mask(tf.IndexedSlices(tf.constant(normal(3, 2)), tf.constant([5, 2, 7])), [2])
    return tf.Session().run([kept.values, kept.indices])


@cases.probe
def dense_times_sparse(tf):
    return tf.Session().run(tf.constant(normal(4, 4)) * tf.SparseTensor(*GRID))


@cases.probe(compiled=False)
def merging_unsorted_and_repeated_indices(tf):
    found = []
    for pair in [
        (SHUFFLED, OTHER),
        (OTHER, SHUFFLED),
        (REPEATED, GRID),
        (REPEATED, REPEATED),
        (EMPTY, SHUFFLED),
    ]:
        a, b = (tf.SparseTensor(*parts) for parts in pair)
        sums = [tf.sparse.add(a, b, threshold) for threshold in (0, 0.1)]
        found += [sums, tf.sparse.maximum(a, b), tf.sparse.minimum(a, b)]
        if len(pair[0][0]):
            found.append(tf.gradients(sums[0].values ** 2, [a.values, b.values]))
    return tf.Session().run(found)
