import numpy as np

from tests.harness import Cases, normal, raised, uniform

cases = Cases()
op = cases.op
ROWS, IMAGES = normal(4, 3), normal(2, 2, 2, 3)
SCALE, OFFSET, MEAN, VARIANCE = normal(3, seed=1), normal(3, seed=2), normal(3, seed=3), uniform(3)

op("moments", lambda tf, x: tf.nn.moments(x, [0, 1, 2]), IMAGES, grad=2)
op("moments_kept", lambda tf, x: tf.nn.moments(x, -1, keep_dims=True), ROWS.astype("float16"))
op("weighted_moments", lambda tf, x, w: tf.nn.weighted_moments(x, [0], w), ROWS, uniform(4, 1), grad=1)
for name, shift in (("plain", None), ("shifted", MEAN)):
    op(
        "statistics_" + name,
        lambda tf, x, shift=shift: tf.nn.normalize_moments(*tf.nn.sufficient_statistics(x, [0], shift)),
        ROWS,
        grad=1,
    )
op("l2_normalize", lambda tf, x: [tf.nn.l2_normalize(x), tf.nn.l2_normalize(x, dim=1)], ROWS, grad=1)
op("l2_normalize_zeros", lambda tf, x: tf.nn.l2_normalize(x, 0), np.zeros(2, "float32"), grad=1)
op("zero_fraction", lambda tf, x: tf.nn.zero_fraction(x), ROWS.round(), same_graph=False)
op("zero_fraction_of_nothing", lambda tf, x: tf.nn.zero_fraction(x), np.zeros(0, "int32"), same_graph=False)

op(
    "batch_normalization",
    lambda tf, *xs: tf.nn.batch_normalization(*xs, 0.01),
    ROWS,
    MEAN,
    VARIANCE,
    OFFSET,
    SCALE,
    grad=1,
)
op(
    "batch_normalization_bare",
    lambda tf, *xs: tf.nn.batch_normalization(*xs, None, None, 0.01),
    ROWS.astype("float16"),
    MEAN,
    VARIANCE,
)
op(
    "global_normalization",
    lambda tf, *xs: tf.nn.batch_norm_with_global_normalization(*xs, 0.01, False),
    IMAGES,
    MEAN,
    VARIANCE,
    OFFSET,
    SCALE,
)


def fused(**options):
    return lambda tf, *inputs: tf.nn.fused_batch_norm(*inputs, **options)


op("fused_training", fused(), IMAGES, SCALE, OFFSET, grad=2, tolerance=2e-4)
op(
    "fused_inference",
    lambda tf, *xs: tf.nn.fused_batch_norm(*xs, is_training=False)[0],
    IMAGES,
    SCALE,
    OFFSET,
    MEAN,
    VARIANCE,
    grad=2,
)
op("fused_half", fused(), IMAGES.astype("float16"), SCALE, OFFSET, grad=1)
op("fused_one_pixel", fused(epsilon=0), normal(1, 1, 1, 3), SCALE, OFFSET)
op("fused_no_images", fused(), normal(0, 1, 1, 3), SCALE, OFFSET)
op("fused_wrong_rank", fused(), ROWS, SCALE, OFFSET)
for version in ("FusedBatchNorm", "FusedBatchNormV2"):
    op(
        version,
        lambda tf, x, s, o, version=version: getattr(tf.raw_ops, version)(
            x=x, scale=s, offset=o, mean=[], variance=[]
        ),
        IMAGES,
        SCALE,
        OFFSET,
        grad=1,
    )

op("lrn", lambda tf, x: tf.nn.lrn(x), IMAGES, grad=1)
op("lrn_alexnet", lambda tf, x: tf.nn.lrn(x, 2, 2.0, 0.1, 0.75), normal(1, 2, 1, 7), grad=1)
op("lrn_any_power", lambda tf, x: tf.nn.local_response_normalization(x, 1, beta=0.3), IMAGES, grad=1)
op("lrn_wrong_rank", lambda tf, x: tf.nn.lrn(x), ROWS)


@cases.probe
def mistakes(tf):
    return [
        raised(tf.nn.fused_batch_norm, IMAGES, SCALE, OFFSET, MEAN, VARIANCE),
        raised(tf.nn.fused_batch_norm, IMAGES, SCALE[:2], OFFSET),
        raised(tf.nn.fused_batch_norm, IMAGES, SCALE, OFFSET, is_training=False),
        raised(tf.nn.moments, tf.constant(ROWS), [0], keep_dims=True, keepdims=True),
    ]


@cases.probe
def gradients_of_an_empty_batch(tf):
    given = [tf.placeholder_with_default(tf.ones(shape), shape) for shape in ([0, 2, 2, 3], [3], [3])]
    return tf.Session().run(tf.gradients(tf.nn.fused_batch_norm(*given)[0], given))
