import functools

import numpy as np

from tests.harness import Cases, integers, normal, raised

cases = Cases()
op = cases.op
IMAGES, VOLUMES = normal(2, 5, 4, 2), normal(1, 3, 4, 3, 2)
TIES = integers(1, 5, 6, 2, high=3).astype("float32")


def call(name, *args, **kwargs):
    return lambda tf, x: getattr(tf.nn, name)(x, *args, **kwargs)


for kind in ("max_pool", "avg_pool"):
    op(kind + "_tiles", call(kind, 2, 2, "SAME"), TIES, grad=2)
    op(kind + "_remainder", call(kind, [2, 3], [2, 3], "VALID"), IMAGES, grad=1)
    op(kind + "_overlapping", call(kind, 3, 2, "SAME"), TIES, grad=3)
    op(kind + "_gaps", call(kind, [1, 1, 2, 1], [1, 2, 3, 1], "SAME"), IMAGES, grad=1)
    op(kind + "_whole_image", call(kind, [5, 6], 1, "VALID"), TIES, grad=1)
    op(kind + "_beyond_image", call(kind, 7, 7, "SAME"), -abs(IMAGES), grad=1)
    op(kind + "_half", call(kind, 2, 1, "VALID"), IMAGES.astype("float16"), grad=1)
    op(kind + "_no_images", call(kind, 2, 2, "SAME"), normal(0, 2, 2, 1))
    op(kind + "_too_large", call(kind, 7, 1, "VALID"), IMAGES)
    op(kind + "_over_batch", call(kind, [2, 1, 1, 1], 1, "VALID"), IMAGES)
    op(kind + "_1d", call(kind + "1d", 3, 2, "SAME"), normal(2, 5, 2), grad=1)
    op(kind + "_3d", call(kind + "3d", 2, [1, 2, 2], "SAME"), VOLUMES, grad=2)
    op(kind + "_any_rank", call(kind + "_v2", 2, 2, "VALID"), normal(1, 4, 2))

op("max_pool_integers", call("max_pool2d", 2, 2, "SAME"), integers(1, 3, 3, 1, low=-9, high=0, dtype="int8"))
op("max_pool_over_depth", call("max_pool", [1, 1, 1, 2], [1, 1, 1, 2], "VALID"), normal(1, 2, 1, 4))
op("max_pool_3d_ties", call("max_pool3d", 2, 2, "VALID"), TIES.reshape(1, 2, 5, 6, 1), grad=1)
op(
    "fed_geometry",
    lambda tf, x, k, s: tf.raw_ops.MaxPoolV2(input=x, ksize=k, strides=s, padding="SAME"),
    TIES,
    np.int32([1, 3, 2, 1]),
    np.int32([1, 2, 2, 1]),
    grad=2,
)
op("argmax", call("max_pool_with_argmax", [1, 3, 2, 1], [1, 2, 2, 1], "SAME"), IMAGES.round(), grad=1)
op(
    "argmax_over_batch",
    call("max_pool_with_argmax", [1, 2, 2, 1], [1, 2, 2, 1], "VALID", include_batch_in_index=True),
    IMAGES,
    grad=1,
)

# Enough of each for windows of only NaN, only -inf, and a NaN first, last and beside padding.
HOLES = np.float32([np.nan, np.nan, np.nan, -np.inf, -np.inf, 1, 2, np.inf])[integers(2, 6, 5, 2, high=8)]
# The usual tolerance grows with the largest result, which here is the lowest float.
exact = functools.partial(op, tolerance=1e-45)
exact("nan_tiles", call("max_pool", 2, 2, "SAME"), HOLES, grad=2)
exact("nan_padded", call("max_pool", [3, 2], 1, "SAME"), HOLES, grad=2)
exact("nan_whole_image", call("max_pool", [6, 5], 1, "VALID"), HOLES, grad=1)
exact("nan_half", call("max_pool", [1, 2], 2, "VALID"), HOLES.astype("float16"), grad=1)
exact("nan_argmax", call("max_pool_with_argmax", [1, 3, 3, 1], [1, 1, 2, 1], "SAME"), HOLES, grad=1)
exact("nan_3d", call("max_pool3d", [1, 3, 1], [1, 2, 1], "SAME"), HOLES[None], grad=2)
exact("nan_over_depth", call("max_pool", [1, 1, 1, 2], [1, 1, 1, 2], "VALID"), HOLES)
exact(
    "nan_dilation",
    lambda tf, x, heights: tf.nn.dilation2d(x, heights, [1] * 4, [1] * 4, "VALID"),
    HOLES,
    normal(2, 1, 2),
    grad=1,
)
exact(
    "nan_fractional",
    lambda tf, x: tf.nn.fractional_max_pool(tf.reshape(x, [1, 6, 10, 2]), [1, 2, 2, 1])[0],
    HOLES,
    grad=1,
)
op("pool_max", call("pool", [2, 3], "MAX", "SAME", strides=[2, 1]), IMAGES, grad=1)
op("pool_dilated", call("pool", [2], "AVG", "VALID", [2]), normal(1, 5, 2), grad=1)

CUTS = {"row_pooling_sequence": [0, 2, 3, 5], "col_pooling_sequence": [0, 3, 6], "overlapping": True}


def fractional_gradients(tf, x, grad):
    sizes = tf.shape(x, out_type=tf.int64)
    return [
        tf.raw_ops.FractionalAvgPoolGrad(orig_input_tensor_shape=sizes, out_backprop=grad, **CUTS),
        tf.raw_ops.FractionalMaxPoolGrad(
            orig_input=x, orig_output=x[:, :3, :2] * 0 + 2, out_backprop=grad, **CUTS
        ),
    ]


op("fractional_gradients", fractional_gradients, TIES, normal(1, 3, 2, 2))
for kind in ("fractional_max_pool", "fractional_avg_pool"):
    # Ratios that divide the image leave nothing to chance.
    op(
        kind,
        lambda tf, x, kind=kind: getattr(tf.nn, kind)(
            tf.reshape(x, [1, 6, 4, 2]), [1, 3, 2, 1], overlapping=True
        )[0],
        normal(48),
        grad=1,
    )


@cases.probe
def mistakes(tf):
    x = tf.constant(IMAGES)
    return [
        raised(tf.nn.max_pool, x, 0, 1, "SAME"),
        raised(tf.nn.max_pool, x, [2, 2, 2], 1, "SAME"),
        raised(tf.nn.max_pool, x, tf.shape(x), 1, "SAME"),
        raised(tf.nn.avg_pool, x[0], 2, 2, "SAME"),
        raised(tf.nn.pool, x, [2, 2], "SUM", "SAME"),
        raised(tf.nn.pool, x, [2, 2], "MAX", "SAME", [2, 2]),
        raised(tf.nn.pool, x, [2, 2], "MAX", "SAME", strides=[3, 3]),
    ]
