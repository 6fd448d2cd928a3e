"""What TensorFlow 1.15 cannot run on a CPU, checked against equivalent forms that it can."""

import numpy as np
import pytest

import stillflow as tf
from stillflow.graph.emit import raw
from stillflow.ops.nn import correlation
from tests.harness import normal, uniform

IMAGES, FILTER, VECTOR = normal(2, 6, 5, 4), normal(3, 2, 4, 2), normal(4)


def values_and_gradients(build, *arrays, order=1):
    inputs = [tf.placeholder_with_default(array, array.shape) for array in arrays]
    fetches = latest = [build(*inputs)]
    for _ in range(order):
        weighted = [y * normal(*y.shape.as_list(), seed=1) for y in latest if y is not None]
        latest = tf.gradients(weighted, inputs, unconnected_gradients="zero")
        fetches = fetches + latest
    with tf.Session() as sess:
        return sess.run(fetches, dict(zip(inputs, arrays)))


def assert_equivalent(first, second, *arrays, order=1):
    results = [values_and_gradients(build, *arrays, order=order) for build in (first, second)]
    for ours, wanted in zip(*results):
        np.testing.assert_allclose(ours, wanted, rtol=1e-4, atol=1e-4)


def explicit_convolution(x, w, layout):
    padding = [{"H": [1, 2], "W": [0, 1]}.get(axis, [0, 0]) for axis in layout]
    return tf.nn.conv2d(x, w, [2, 1], padding, data_format=layout)


BY_LAYOUT = {
    "conv1d": (lambda x, w, f: tf.nn.conv1d(x, w, 2, "SAME", data_format=f), IMAGES[0], FILTER[0]),
    "conv2d": (explicit_convolution, IMAGES, FILTER),
    "conv3d": (lambda x, w, f: tf.nn.conv3d(x, w, [1, 2, 1], "SAME", f), IMAGES[None], FILTER[None]),
    "atrous": (lambda x, w, f: tf.nn.convolution(x, w, "SAME", None, [2, 1], None, f), IMAGES, FILTER),
    "depthwise": (lambda x, w, f: tf.nn.depthwise_conv2d_native(x, w, 2, "SAME", f), IMAGES, FILTER),
    "max_pool": (lambda x, f: tf.nn.max_pool(x, [3, 2], [2, 1], "SAME", f), IMAGES),
    "avg_pool": (lambda x, f: tf.nn.avg_pool(x, [3, 2], [2, 1], "SAME", f), IMAGES),
    "batch_norm": (lambda x, s, f: tf.nn.fused_batch_norm(x, s, s, data_format=f)[0], IMAGES, VECTOR),
}


@pytest.mark.parametrize("name", BY_LAYOUT)
def test_channels_first_is_channels_last_transposed(name, tier):
    function, *arrays = BY_LAYOUT[name]
    rank = arrays[0].ndim
    spatial = "DHW"[5 - rank :]

    def transposed(x, *others):
        first = tf.transpose(x, [0, rank - 1, *range(1, rank - 1)])
        return tf.transpose(function(first, *others, "NC" + spatial), [0, *range(2, rank), 1])

    assert_equivalent(transposed, lambda *xs: function(*xs, "N" + spatial + "C"), *arrays, order=2)


def with_holes(w):
    """The 3x2 filter that a dilation of 2 along the rows amounts to."""
    return tf.stack([w[0], tf.zeros_like(w[0]), w[1], tf.zeros_like(w[0]), w[2]])


@pytest.mark.parametrize("name", ["conv2d", "depthwise_conv2d_native"])
def test_dilation_is_a_filter_with_holes(name, tier):
    convolve = getattr(tf.nn, name)
    assert_equivalent(
        lambda x, w: convolve(x, w, 2, "SAME", dilations=[2, 1]),
        lambda x, w: convolve(x, with_holes(w), 2, "SAME"),
        IMAGES,
        FILTER,
    )


@pytest.mark.parametrize(("padding", "stride"), [("VALID", 1), ("VALID", 2), ("SAME", 8)])
def test_a_filter_as_wide_as_its_input_matches_the_plain_form(padding, stride, tier, monkeypatch):
    x, weights = tf.constant(normal(3, 9, 8, 2)), tf.constant(normal(3, 8, 2, 5))
    y = tf.nn.conv2d(x, weights, [1, stride, stride, 1], padding)

    def results():
        with tf.Session() as session:
            return session.run([y, *tf.gradients(y**2, [x, weights])], {x: normal(3, 9, 8, 2)})

    fast = results()
    monkeypatch.setattr(correlation, "spans_the_width", lambda window: False)
    for found, expected in zip(fast, results()):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-3)


def test_groups_do_not_mix(tier):
    def by_halves(x, w):
        pairs = zip(tf.split(x, 2, 3), tf.split(w, 2, 3))
        return tf.concat([tf.nn.conv2d(*pair, 1, "SAME") for pair in pairs], 3)

    assert_equivalent(lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), by_halves, IMAGES, normal(2, 2, 2, 6))


@pytest.mark.parametrize("block", [1, 300])
def test_host_convolution_is_the_same_in_small_blocks(block, monkeypatch):
    monkeypatch.setenv("STILLFLOW_COMPILE", "never")
    whole = values_and_gradients(lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), IMAGES, FILTER)
    monkeypatch.setattr(correlation, "_BLOCK", block)
    in_blocks = values_and_gradients(lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), IMAGES, FILTER)
    for ours, wanted in zip(in_blocks, whole):
        np.testing.assert_allclose(ours, wanted, rtol=1e-4, atol=1e-4)


def test_an_empty_batch_has_a_zero_filter_gradient(tier):
    _, by_input, by_filter = values_and_gradients(
        lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), IMAGES[:0], FILTER
    )
    assert by_input.shape == IMAGES[:0].shape
    np.testing.assert_array_equal(by_filter, np.zeros_like(FILTER))


@pytest.mark.parametrize("scaled", [False, True])
def test_the_retired_batch_norm_op_matches_its_replacement(scaled, tier):
    assert_equivalent(
        lambda *xs: raw.BatchNormWithGlobalNormalization(
            *xs, variance_epsilon=0.1, scale_after_normalization=scaled
        ),
        lambda *xs: tf.nn.batch_norm_with_global_normalization(*xs, 0.1, scaled),
        *(IMAGES, VECTOR, uniform(4), normal(4, seed=1), normal(4, seed=2)),
    )


def test_the_retired_top_k_op_matches_its_replacement(tier):
    assert_equivalent(lambda x: raw.TopK(x, k=2)[0], lambda x: tf.nn.top_k(x, 2).values, FILTER)


def test_second_derivatives_that_tensorflow_lacks(tier):
    labels = np.array([1, 0, 3])
    assert_equivalent(
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=tf.nn.softsign(x)),
        lambda x: tf.nn.softmax_cross_entropy_with_logits_v2(np.eye(4)[labels], x / (1 + abs(x))),
        normal(3, 4),
        order=2,
    )


def test_leaky_relu_takes_a_tensor_as_before_1_13():
    with tf.Session() as sess:
        np.testing.assert_array_equal(sess.run(tf.nn.leaky_relu([-2.0, 3.0], tf.constant(0.5))), [-1, 3])


@pytest.mark.parametrize("pseudo_random", [False, True])
def test_fractional_cells_cover_the_image_and_vary_unless_deterministic(pseudo_random):
    x = normal(1, 40, 30, 1)
    pools = [
        tf.nn.fractional_max_pool(x, [1, 1.44, 2.3, 1], pseudo_random, deterministic=d) for d in (False, True)
    ]
    with tf.Session() as sess:
        varying, fixed = zip(*(sess.run(pools) for _ in range(8)))
    for pooled, rows, columns in varying:
        assert (rows[0], rows[-1], set(np.diff(rows))) == (0, 40, {1, 2})
        assert (columns[0], columns[-1], set(np.diff(columns))) == (0, 30, {2, 3})
        by_rows = np.maximum.reduceat(x, rows[:-1], axis=1)
        np.testing.assert_array_equal(pooled, np.maximum.reduceat(by_rows, columns[:-1], axis=2))
    assert len({run.output.tobytes() for run in varying}) > 1
    assert len({run.output.tobytes() for run in fixed}) == 1


def test_the_retired_3d_backprops_are_the_gradients_of_conv3d():
    x, w = tf.constant(IMAGES[None]), tf.constant(FILTER[None])
    y = tf.nn.conv3d(x, w, 1, "SAME")
    retired = [
        op(x, w, y, strides=[1] * 5, padding="SAME")
        for op in (raw.Conv3DBackpropInput, raw.Conv3DBackpropFilter)
    ]
    with tf.Session() as sess:
        for ours, wanted in zip(*sess.run([retired, tf.gradients(y, [x, w], y)])):
            np.testing.assert_allclose(ours, wanted, rtol=1e-5)


def test_a_wrong_output_shape_says_what_would_fit(tier):
    x = tf.placeholder(tf.float32)
    y = tf.nn.conv2d_transpose(x, FILTER, [1, 8, 4, 4], 2)
    with tf.Session() as sess, pytest.raises(
        tf.errors.InvalidArgumentError, match=r"\[1,2,2,2\].*gives \[1,4,2,2\]"
    ):
        sess.run(y, {x: normal(1, 2, 2, 2)})
