"""Array behaviour that TensorFlow 1.15 cannot be asked about, or that NumPy specifies as well."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices

import stillflow as tf
from stillflow.graph.emit import raw
from tests.harness import normal

CUBE = normal(2, 3, 4)


def run(fetches, feeds=None):
    with tf.Session() as sess:
        return sess.run(fetches, feeds)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(basic_indices(CUBE.shape, allow_newaxis=True))
def test_indexing_and_its_gradient_agree_with_numpy(index):
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32, CUBE.shape)
        piece = x[index]
        value, (gradient,) = run([piece, tf.gradients(piece, x, piece)], {x: CUBE})
    expected = np.zeros_like(CUBE)
    expected[index] = CUBE[index]
    assert piece.shape == CUBE[index].shape
    np.testing.assert_array_equal(value, CUBE[index], strict=True)
    np.testing.assert_array_equal(gradient, expected)


@pytest.mark.parametrize(("axis", "batch_dims"), [(1, 1), (2, 1), (-1, 2), (2, -1)])
def test_batched_gather_gradient_is_the_adjoint(axis, batch_dims, tier):
    x = tf.placeholder(tf.float32, [None] * 3)
    picked = tf.gather(x, np.arange(12).reshape(2, 3, 2) % 5 % 3, axis=axis, batch_dims=batch_dims)
    weights = tf.sin(picked)
    (gradient,) = tf.gradients(picked, x, weights)
    forward, backward = run([tf.reduce_sum(picked * weights), tf.reduce_sum(x * gradient)], {x: CUBE})
    assert backward == pytest.approx(forward, rel=1e-5)


@pytest.mark.parametrize("move", [tf.space_to_depth, tf.depth_to_space])
def test_channels_first_blocks_match_channels_last(move, tier):
    images = normal(1, 2, 4, 8)
    x = tf.placeholder(tf.float32, images.shape)
    first = move(tf.transpose(x, [0, 3, 1, 2]), 2, data_format="NCHW")
    np.testing.assert_array_equal(*run([tf.transpose(first, [0, 2, 3, 1]), move(x, 2)], {x: images}))


def test_diagonal_offsets_are_honoured():
    matrix = tf.matrix_diag([1, 2], k=1, padding_value=7)
    assert run(matrix).tolist() == [[7, 1, 7], [7, 7, 2], [7, 7, 7]]
    assert run(tf.matrix_diag_part(matrix, k=1)).tolist() == [1, 2]
    assert run(tf.matrix_set_diag(matrix, [0], k=-2)).tolist() == [[7, 1, 7], [7, 7, 2], [0, 7, 7]]


def test_unique_slices():
    columns, numbers, counts = run(raw.UniqueWithCountsV2([[5, 1, 5], [6, 2, 6]], [1]))
    assert (columns.tolist(), numbers.tolist(), counts.tolist()) == ([[5, 1], [6, 2]], [0, 1, 0], [2, 1])


def test_an_index_out_of_range_is_named(tier):
    points = tf.placeholder(tf.int32)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[1\] = \[0, 3\] does not index into"):
        run(tf.gather_nd(CUBE, points), {points: [[0, 0], [0, 3]]})


def test_gradients_of_bands(tier):
    bands = tf.placeholder(tf.float32, [2, 2])
    matrix = tf.matrix_set_diag(tf.matrix_diag(bands, k=[0, 1], num_cols=2), [0.0, 0.0], k=[0, 0])
    picked = tf.matrix_diag_part(matrix, k=[-1, 1])
    (gradient,) = run(tf.gradients(picked * [[2.0], [3.0], [4.0]], bands), {bands: normal(2, 2)})
    assert gradient.tolist() == [[2, 0], [0, 0]]
