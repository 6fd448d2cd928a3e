"""Quantization, real and fake, and the ops that find a bucket or a neighbour."""

import numpy as np

from tests.harness import Cases, normal

cases = Cases()
op = cases.op
X, LOW, HIGH = normal(4, 3) * 2, np.float32([-1, 0.2, -3]), np.float32([1.3, 2, -0.5])

op(
    "args",
    lambda tf, x: [tf.fake_quant_with_min_max_args(x, -1, 2.2, 4, n) for n in (False, True)],
    X,
    grad=1,
)
op("args_reversed", lambda tf, x: tf.fake_quant_with_min_max_args(x, 1, -1), X)
op("vars", lambda tf, *given: tf.fake_quant_with_min_max_vars(*given), X, LOW[0], HIGH[0], grad=1)
op("vars_unset", lambda tf, x, low: tf.fake_quant_with_min_max_vars(x, low, low), X, np.float32(0), grad=1)
op(
    "channels",
    lambda tf, *given: tf.fake_quant_with_min_max_vars_per_channel(*given, 3),
    X,
    LOW,
    HIGH,
    grad=1,
)
op(
    "round_trip",
    lambda tf, x: [
        tf.quantization.quantize_and_dequantize(x, -1, 2, signed, 4, given, narrow_range=given)
        for signed in (False, True)
        for given in (False, True)
    ],
    X,
    grad=1,
)

for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):

    @cases.probe(name=mode.lower())
    def codes(tf, mode=mode):
        found = []
        for dtype, low in ((tf.quint8, -1.3), (tf.qint8, -1.3), (tf.qint8, -5.0), (tf.quint16, 0.5)):
            quantized = tf.quantize(X, low, 3.0, dtype, mode)
            found.append([*quantized[1:], tf.dequantize(*quantized, mode=mode)])
        return tf.Session().run(found)


op(
    "boosted_trees_bucketize",
    lambda tf, x, edges: tf.raw_ops.BoostedTreesBucketize(
        float_values=[x, -x], bucket_boundaries=[edges] * 2
    ),
    np.float32([-3, 0, 0.5, 1, 2, 9]),
    np.float32([0, 1, 2]),
)

op(
    "ragged_range",
    lambda tf, x: list(tf.raw_ops.RaggedRange(starts=x, limits=5, deltas=[1, 2, -3])),
    np.int32([2, 7, 12]),
)


def nearest(tf, points, centres):
    inputs = [points, centres, tf.constant(2, tf.int64)]
    return tf.get_default_graph().create_op("NearestNeighbors", inputs, [tf.int64, tf.float32]).outputs


op("nearest", nearest, X, normal(5, 3))
