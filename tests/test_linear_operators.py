"""What 1.15 cannot answer about linear operators."""

import numpy as np
import pytest

import stillflow as tf


def test_a_spectrum_is_hermitian_if_its_kernel_is_real():
    with tf.Graph().as_default(), tf.Session() as sess:
        sess.run(tf.linalg.LinearOperatorCirculant(np.fft.fft([1, 2, 4])).assert_hermitian_spectrum())
        with pytest.raises(tf.errors.InvalidArgumentError, match="not Hermitian"):
            sess.run(tf.linalg.LinearOperatorCirculant(np.fft.fft([1, 2, 4j])).assert_hermitian_spectrum())


def test_a_low_rank_update_solves_where_its_matrix_would_not_fit():
    size = 200_000
    with tf.Graph().as_default(), tf.Session() as sess:
        diagonal, ones = tf.linalg.LinearOperatorDiag(np.full(size, 2.0)), np.ones(size)
        operator = tf.linalg.LinearOperatorLowRankUpdate(diagonal, ones[:, None])
        solution, log_determinant = sess.run([operator.solvevec(ones), operator.log_abs_determinant()])
    np.testing.assert_allclose(solution, 1 / (2 + size))
    np.testing.assert_allclose(log_determinant, size * np.log(2) + np.log1p(size / 2))
