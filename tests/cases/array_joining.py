"""Joining, splitting, repeating and dealing out."""

import numpy as np

from tests.cases.array_shapes import WORDS, i32
from tests.harness import Cases, normal, raised

cases = Cases()
op = cases.op
A, B = normal(2, 3), normal(2, 3, seed=1)

op("stack", lambda tf, x, y: [tf.stack([x, y]), tf.stack([x, y, x], -1)], A, B, grad=2)
op("stack_with_constants", lambda tf, x: [tf.stack([x, 2]), tf.stack([[1.0], [x]], 1)], normal(), grad=1)
op("stack_mismatch", lambda tf, x, y: tf.stack([x, y]), A, normal(3, 2))
op("parallel_stack", lambda tf, x, y: tf.parallel_stack([x, y]), A, B)
op("unstack", lambda tf, x: tf.unstack(x, axis=-1), A, grad=1)
op("unstack_one_used", lambda tf, x: tf.unstack(x, 2)[1], A, grad=2)
op("unstack_wrong_count", lambda tf, x: tf.unstack(x, 3), A)
op("concat", lambda tf, x, y: tf.concat([x, y, x], -1), A, normal(2, 1), grad=2)
op("concat_empty", lambda tf, x, y: tf.concat([x, y], 0), normal(0, 3), A, grad=1)
op("concat_fed_axis", lambda tf, x, y, axis: tf.concat([x, y], axis), A, B, np.int32(-1), grad=1)
op("concat_one", lambda tf, x: tf.concat([x], 0), A)
op("concat_mismatch", lambda tf, x, y: tf.concat([x, y], 0), A, normal(3, 2))
op("concat_scalars", lambda tf, x: tf.concat([x, x], 0), normal())
op("concat_old", lambda tf, x, y: tf.raw_ops.Concat(concat_dim=1, values=[x, y]), A, B, grad=1)
op(
    "concat_offset",
    lambda tf, a, b: tf.raw_ops.ConcatOffset(concat_dim=1, shape=[a, b]),
    i32(2, 3),
    i32(2, 5),
)
op("concat_rows_looked_up", lambda tf, x, y: tf.gather(tf.concat([x, y], 0), [3, 0, 3]), A, B, grad=1)
op("concat_columns_looked_up", lambda tf, x, y: tf.gather(tf.concat([x, y], 1), [1, 1]), A, B, grad=1)
op("concat_slice_looked_up", lambda tf, x: tf.gather(tf.concat([[[0.0] * 3], x[1:]], 0), [1, 0]), A, grad=1)
op("split", lambda tf, x: tf.split(x, 3, -1), A, grad=2)
op("split_in_one", lambda tf, x: tf.split(x, 1), A, grad=1)
op("split_uneven", lambda tf, x: tf.split(x, 2, 1), A)
op("split_sizes", lambda tf, x: tf.split(x, [1, 0, -1], 1), A, grad=1)
op("split_fed_sizes", lambda tf, x, sizes: tf.split(x, sizes, 1, num=2), A, i32(2, 1), grad=1)
op("split_wrong_sizes", lambda tf, x: tf.split(x, [1, 1], 1), A)
op("tile", lambda tf, x: tf.tile(x, [2, 3]), A, grad=2)
op("tile_fed", lambda tf, x, multiples: tf.tile(x, multiples), A, i32(0, 2), grad=1)
op("tile_scalar", lambda tf, x: tf.tile(x, tf.zeros([0], tf.int32)), normal(), grad=1)
op("tile_wrong_rank", lambda tf, x: tf.tile(x, [2]), A)
op("repeat", lambda tf, x: [tf.repeat(x, 2), tf.repeat(x, 2, 1)], A, grad=1, same_graph=False)
op(
    "repeat_each",
    lambda tf, x: tf.repeat(tf.ensure_shape(x, A.shape), [2, 0, 1], 1),
    A,
    grad=1,
    same_graph=False,
)
op("meshgrid", lambda tf, x, y: tf.meshgrid(x, y), normal(2), normal(3), grad=1)
op("meshgrid_ij", lambda tf, x, y: tf.meshgrid(x, y, [7], indexing="ij"), i32(1, 2), i32(3, 4, 5))
op("partition", lambda tf, x, p: tf.dynamic_partition(x, p, 3), normal(2, 2, 2), i32([2, 0], [0, 2]), grad=2)
op("partition_scalar", lambda tf, x, p: tf.dynamic_partition(x, p, 2), A, np.int32(1), grad=1)
op("partition_out_of_range", lambda tf, x, p: tf.dynamic_partition(x, p, 2), A, i32(0, 2))
op("stitch", lambda tf, x, y: tf.dynamic_stitch([[2, 0], 1], [x, y]), A, normal(3), grad=2)
op("stitch_overwrites", lambda tf, i, x, y: tf.dynamic_stitch([i, [1, 2]], [x, y]), i32(0, 1), A, B, grad=1)
op("stitch_negative", lambda tf, i, x: tf.dynamic_stitch([i], [x]), i32(0, -1), A)
op(
    "strings",
    lambda tf, x: [
        tf.stack(tf.unstack(tf.unstack(x, 2)[1], 2)),
        tf.concat(tf.split(x, 2, 1), 0),
        tf.tile(x, [1, 2]),
        tf.dynamic_stitch([[1], [0]], tf.dynamic_partition(x, [0, 1], 2)),
    ],
    WORDS,
)


@cases.probe
def sizes_stack_and_split(tf):
    x = tf.zeros([2, 3])
    return tf.stack([x.shape[0], 5]).name, [piece.name for piece in tf.split(x, x.shape[0])]


@cases.probe
def bad_arguments(tf):
    x, count = tf.zeros([2, 3]), tf.placeholder(tf.int32, [])
    return [
        raised(tf.stack, [x, count]),
        raised(tf.stack, [x, x], 3),
        raised(tf.unstack, x, axis=2),
        raised(tf.concat, [x, x], 2),
        raised(tf.concat, [x, count], 0),
        raised(tf.split, x, count),
        raised(tf.split, x, 2.0),
        raised(tf.split, x, [-1, -1]),
        raised(tf.meshgrid, x, indexing="yx"),
    ]
