"""Boxes on images: crops, suppression, drawing, sampling, and the warps of tf.contrib.image."""

import numpy as np

from tests.cases._composite import composite_rows
from tests.harness import Cases, integers, normal, raised, uniform

cases = Cases()
op, composite = cases.op, composite_rows(cases)
IMAGES = normal(2, 4, 5, 2)
BOXES = np.float32([[0, 0, 1, 1], [0.9, 0.1, 0.2, 0.8], [-0.2, 0.3, 0.7, 1.3]])
OWNERS = np.int32([1, 0, 1])
CROWD = np.hstack([uniform(12, 2, high=0.4), uniform(12, 2, low=0.5, high=1.1)])
SCORES = uniform(12)


def _crop(size, **options):
    return lambda tf, *inputs: tf.image.crop_and_resize(*inputs, size, **options)


op("crop_bilinear", _crop([3, 4], extrapolation_value=9), IMAGES, BOXES, OWNERS, grad=1)
op("crop_nearest", _crop([3, 2], method="nearest"), IMAGES, BOXES, OWNERS, grad=1)
op("crop_one_pixel", _crop([1, 1]), IMAGES, BOXES, OWNERS, grad=1)
op("crop_integers", _crop([2, 2]), integers(2, 3, 3, 1, dtype="uint8"), BOXES, OWNERS)
op("crop_no_boxes", _crop([2, 2]), IMAGES, BOXES[:0], OWNERS[:0])
op("crop_missing_image", _crop([2, 2]), IMAGES, BOXES, OWNERS + 1)
op(
    "glimpse",
    lambda tf, x, at: tf.image.extract_glimpse(x, [2, 3], at),
    IMAGES,
    np.float32([[0, 0], [0.4, -0.1]]),
)
for centered in (False, True):
    op(
        f"glimpse_in_pixels_{centered}",
        lambda tf, x, at, centered=centered: tf.raw_ops.ExtractGlimpse(
            input=x,
            size=[3, 2],
            offsets=at,
            centered=centered,
            normalized=False,
            uniform_noise=False,
            noise="zero",
        ),
        IMAGES,
        np.float32([[0.2, 1.5], [3, 4.4]]),
    )

composite("nms", lambda tf, *x: [tf.image.non_max_suppression(*x, n) for n in (2, 20)], CROWD, SCORES)
composite(
    "nms_flipped",
    lambda tf, *x: tf.image.non_max_suppression(*x, 9, 0.6, 0.3),
    CROWD[:, [2, 1, 0, 3]],
    SCORES,
)
composite(
    "nms_at_threshold",
    lambda tf, *x: tf.image.non_max_suppression(*x, 9),
    np.float32([[0, 0, 1, 1], [0, 0, 1, 0.5]]),
    SCORES[:2],
)
composite("nms_of_nothing", lambda tf, *x: tf.image.non_max_suppression(*x, 3), CROWD[:0], SCORES[:0])
composite("nms_bad_threshold", lambda tf, *x: tf.image.non_max_suppression(*x, 3, 1.5), CROWD, SCORES)
composite(
    "nms_padded", lambda tf, *x: tf.image.non_max_suppression_padded(*x, 9, 0.4, 0.0, True), CROWD, SCORES
)
composite(
    "nms_soft", lambda tf, *x: tf.image.non_max_suppression_with_scores(*x, 9, 0.8, 0.1, 0.5), CROWD, SCORES
)
composite(
    "nms_overlaps",
    lambda tf, *x: tf.image.non_max_suppression_overlaps(*x, 9, 0.7),
    np.maximum(uniform(6, 6), np.eye(6, dtype="f")),
    SCORES[:6],
)
op(
    "nms_first_version",
    lambda tf, b, s: tf.raw_ops.NonMaxSuppression(boxes=b, scores=s, max_output_size=5),
    CROWD,
    SCORES,
)
composite(
    "nms_combined",
    lambda tf, *x: tf.image.combined_non_max_suppression(*x, 2, 5, 0.5, 0.3),
    CROWD.reshape(2, 6, 1, 4),
    uniform(2, 6, 2),
)
composite(
    "nms_combined_per_class",
    lambda tf, *x: tf.image.combined_non_max_suppression(*x, 2, 9, pad_per_class=True, clip_boxes=False),
    CROWD.reshape(1, 4, 3, 4),
    uniform(1, 4, 3),
    shaped=True,
)
composite(
    "nms_combined_at_threshold",
    lambda tf, *x: tf.image.combined_non_max_suppression(*x, 2, 2),
    np.float32([[[[0, 0, 1, 1]], [[0, 0, 1, 0.5]]]]),
    uniform(1, 2, 1),
)
op("draw", lambda tf, *x: tf.image.draw_bounding_boxes(*x), np.zeros((1, 5, 6, 3), "f"), BOXES[None])
op("draw_gray", lambda tf, *x: tf.image.draw_bounding_boxes(*x), np.zeros((1, 5, 6, 1), "f"), CROWD[None, :2])
op(
    "draw_in_colors",
    lambda tf, x, b, c: tf.image.draw_bounding_boxes(x, b, colors=c),
    np.zeros((1, 5, 6, 1), "f"),
    CROWD[None, :3],
    uniform(2, 4),
)


@cases.probe
def nms_of_many(tf):
    corners = uniform(1500, 2)
    boxes = np.hstack([corners, corners + 0.25])
    return tf.Session().run(tf.image.non_max_suppression(boxes, uniform(1500, seed=1), 200, 0.45))


@cases.probe
def distorted_boxes(tf):
    sample, run = tf.image.sample_distorted_bounding_box, tf.Session().run
    nothing = np.zeros((1, 0, 4), "f")
    boxes = [
        sample([375, 500, 3], [[[0.1, 0.2, 0.5, 0.4]]], seed=1, min_object_covered=0.9),
        sample([9, 5, 1], nothing, 2, 3, 0.1, [0.3, 2.0], [0.4, 0.9], use_image_if_no_bounding_boxes=True),
        sample([30, 20, 3], [[[0.0, 0.0, 1.0, 1.0]]], 4, min_object_covered=0.8, max_attempts=3),
    ]
    drawn = [[np.hstack([begin, size, box.ravel()]) for begin, size, box in run(boxes)] for _ in range(12)]
    return np.float32(drawn), boxes[0].begin.name, raised(run, sample([4, 4, 3], nothing))


SKEW = np.float32([1.1, 0.2, -0.6, -0.1, 0.9, 0.4, 0.02, 0.01])
for how in ("NEAREST", "BILINEAR"):
    composite(
        f"transform_{how}",
        lambda tf, x, how=how: tf.contrib.image.transform(x, SKEW, how, [3, 6]),
        IMAGES[0],
        grad=1,
    )
    composite(
        f"rotate_{how}",
        lambda tf, x, a, how=how: tf.contrib.image.rotate(x, a, how),
        IMAGES[..., :1],
        np.float32([0.4, -2]),
    )
composite(
    "translate",
    lambda tf, x: tf.contrib.image.translate(x, [1.5, -1], "BILINEAR"),
    integers(3, 4, high=99, dtype="uint8"),
)
composite("compose", lambda tf, x: tf.contrib.image.compose_transforms(x, x * 2), SKEW, shaped=True)
composite(
    "components",
    lambda tf, x: tf.contrib.image.connected_components(x),
    integers(2, 5, 6, high=3),
    shaped=True,
)
composite(
    "bipartite",
    lambda tf, x: [tf.contrib.image.bipartite_match(x, *a) for a in ([-1], [3, 2])],
    uniform(4, 3),
)


@cases.probe(tolerance=2e-4)
def warps(tf):
    contrib, image, flow = tf.contrib.image, tf.constant(IMAGES[:1]), tf.constant(normal(1, 4, 5, 2, seed=1))
    points = tf.constant(uniform(1, 4, 2, low=0.5, high=2.5))
    dense = contrib.dense_image_warp(image, flow)
    splines = [
        contrib.interpolate_spline(points, IMAGES[:1, :, 0], points[:, :2] + 0.3, n, 0.01)
        for n in (1, 2, 3, 4)
    ]
    sparse = contrib.sparse_image_warp(image, points, points + normal(1, 4, 2) / 9, num_boundary_points=2)
    return tf.Session().run([dense, tf.gradients(dense**2, [image, flow]), splines, sparse])


@cases.probe(compiled=False)
def suppression_of_equal_scores(tf):
    corners = uniform(40, 2, high=3)
    boxes, found = np.hstack([corners, corners + 0.8]), []
    for levels in (1, 3, 20):
        scores = np.float32(integers(40, low=1, high=levels + 1)) / levels
        found += [tf.image.non_max_suppression(boxes, scores, limit, 0.3) for limit in (5, 40, -1)]
        found.append(tf.image.non_max_suppression_with_scores(boxes, scores, 12, 0.6, 0.1, 0.5))
    return tf.Session().run(found)
