"""Transposing, reversing, padding, diagonals and blocks."""

import numpy as np

from tests.cases.array_shapes import WORDS, i32
from tests.harness import Cases, integers, normal, raised

cases = Cases()
op = cases.op
A, CUBE, IMAGES = normal(3, 4), normal(2, 3, 4), normal(1, 2, 4, 4)
BORDER = [[1, 2], [0, 3]]

op("transpose", lambda tf, x: [tf.transpose(x), tf.transpose(x, [1, 2, 0])], CUBE, grad=2)
op("transpose_fed", lambda tf, x, perm: tf.transpose(x, perm), CUBE, i32(2, 0, 1), grad=1)
op("transpose_conjugate", lambda tf, x: tf.imag(tf.transpose(x, conjugate=True)), A + 1j * A[::-1], grad=1)
op("transpose_repeated_axis", lambda tf, x: tf.transpose(x, [0, 0]), A)
op("transpose_negative_axis", lambda tf, x: tf.transpose(x, [-1, 0]), A)
op("transpose_wrong_rank", lambda tf, x: tf.transpose(x, [1, 0]), CUBE)
op("matrix_transpose", lambda tf, x: tf.matrix_transpose(x), CUBE, grad=1)
op("invert_permutation", lambda tf, x: tf.invert_permutation(x), i32(2, 0, 3, 1))
op("invert_non_permutation", lambda tf, x: tf.invert_permutation(x), i32(1, 1))
op("reverse", lambda tf, x: tf.reverse(x, [0, -1]), CUBE, grad=2)
op("reverse_repeated_axis", lambda tf, x: tf.reverse(x, [1, -1]), A)
op("reverse_old", lambda tf, x: tf.raw_ops.Reverse(tensor=x, dims=[False, True]), A, grad=1)
op("reverse_sequence", lambda tf, x, n: tf.reverse_sequence(x, n, 2, 1), CUBE, i32(0, 4, 3), grad=2)
op("reverse_sequence_time_major", lambda tf, x, n: tf.reverse_sequence(x, n, 0, 1), A, i32(1, 2, 3, 2))
op("reverse_sequence_too_long", lambda tf, x, n: tf.reverse_sequence(x, n, 1), A, i32(1, 5, 3))
op("roll", lambda tf, x, n: [tf.roll(x, n, -1), tf.roll(x, [1, -2, 7], [0, 1, 1])], A, np.int32(5), grad=1)
op("pad", lambda tf, x: [tf.pad(x, BORDER), tf.pad(x, BORDER, constant_values=2)], A, grad=2)
op("pad_fed", lambda tf, x, border: tf.pad(x, border), normal(0, 2), i32(*BORDER), grad=1)
op("pad_negative", lambda tf, x: tf.pad(x, [[0, 0], [-1, 0]]), A)
op("pad_wrong_rank", lambda tf, x: tf.pad(x, BORDER), CUBE)
op("pad_reflect", lambda tf, x: tf.pad(x, BORDER, "reflect"), A, grad=2)
op("pad_symmetric", lambda tf, x: tf.pad(x, [[3, 1], [2, 4]], "SYMMETRIC"), A, grad=2)
op("pad_reflect_too_wide", lambda tf, x: tf.pad(x, [[3, 0], [0, 0]], "REFLECT"), A)
op("diag", lambda tf, x: [tf.diag(x), tf.diag_part(tf.diag(x))], normal(2, 2), grad=2)
op("diag_part_not_square", lambda tf, x: tf.diag_part(x), A)
op("matrix_diag", lambda tf, x: [tf.matrix_diag(x), tf.matrix_diag_part(x)], normal(2, 3), grad=2)
op("matrix_set_diag", lambda tf, x, d: tf.matrix_set_diag(x, d), CUBE, normal(2, 3), grad=2)
op("matrix_set_diag_mismatch", lambda tf, x, d: tf.matrix_set_diag(x, d), A, normal(4))
op(
    "bands_to_matrix",
    lambda tf, x: tf.raw_ops.MatrixDiagV2(
        diagonal=tf.ensure_shape(x, [3, 3]), k=[-1, 1], num_rows=3, num_cols=4, padding_value=9.0
    ),
    normal(3, 3),
)
op("bands", lambda tf, x: tf.raw_ops.MatrixDiagPartV2(input=x, k=[-1, 2], padding_value=9.0), CUBE)
op("set_band", lambda tf, x, d: tf.raw_ops.MatrixSetDiagV2(input=x, diagonal=d, k=2), A, normal(2))
op(
    "band_part",
    lambda tf, x, n: [tf.matrix_band_part(x, n, -1), tf.matrix_band_part(x, 0, 2)],
    CUBE,
    1,
    grad=1,
)
op("band_part_too_wide", lambda tf, x: tf.matrix_band_part(x, 4, 0), A)
op(
    "eye",
    lambda tf, n: [tf.eye(2), tf.eye(2, 3, [2], tf.int32), tf.eye(n), tf.eye(n, 3, [n])],
    np.int32(2),
    same_graph=False,
)
op("space_to_batch", lambda tf, x: tf.space_to_batch(x, [[1, 1], [0, 2]], 2), IMAGES, grad=2)
op("space_to_batch_nd", lambda tf, x: tf.space_to_batch_nd(x, [2, 3], [[1, 0], [0, 2]]), CUBE, grad=1)
op("space_to_batch_uneven", lambda tf, x: tf.space_to_batch_nd(x, [2], [[0, 0]]), CUBE)
op("batch_to_space", lambda tf, x: tf.batch_to_space(x, [[1, 0], [0, 1]], 2), normal(4, 2, 1, 2), grad=1)
op("batch_to_space_nd", lambda tf, x: tf.batch_to_space_nd(x, [2], [[1, 2]]), CUBE, grad=1)
op(
    "space_to_batch_old",
    lambda tf, x: tf.raw_ops.SpaceToBatch(input=x, paddings=[[0, 0], [1, 1]], block_size=2),
    IMAGES,
    grad=1,
)
op(
    "required_paddings",
    lambda tf, sizes: [tf.required_space_to_batch_paddings(x, [2, 3], BORDER) for x in (sizes, [4, 4])],
    i32(4, 5),
)
op("depth", lambda tf, x: [tf.space_to_depth(x, 2), tf.depth_to_space(x, 2)], IMAGES, grad=2)
op("depth_uneven", lambda tf, x: tf.space_to_depth(x, 3), integers(1, 2, 3, 1))
op(
    "strings",
    lambda tf, x: [
        tf.transpose(x),
        tf.reverse(x, [1]),
        tf.roll(x, 1, 0),
        tf.pad(x, BORDER, constant_values="?"),
        tf.pad(x, [[0, 1], [1, 0]], "SYMMETRIC"),
    ],
    WORDS,
)


@cases.probe
def bad_arguments(tf):
    x = tf.constant(A)
    return [
        raised(tf.pad, x, BORDER, "WRAP"),
        raised(tf.pad, x, [1, 1]),
        raised(tf.matrix_transpose, [1]),
        raised(tf.reverse, x, 0),
        raised(tf.eye, 2.0),
        raised(tf.space_to_depth, x, 1),
    ]
