"""Resizing, cropping and padding images."""

import numpy as np

from tests.cases._composite import composite_rows
from tests.harness import Cases, integers, normal, raised

cases = Cases()
op, composite = cases.op, composite_rows(cases)
IMAGES, DEEP, PHOTO = normal(2, 3, 5, 1), normal(1, 3, 2, 5), integers(5, 6, 2, high=256, dtype="uint8")
SAMPLINGS = {"plain": {}, "corners": {"align_corners": True}, "centers": {"half_pixel_centers": True}}


def _resizes(method, options):
    return lambda tf, x: [getattr(tf.image, method)(x, size, **options) for size in ([7, 2], [1, 11])]


for method in ("resize_bilinear", "resize_nearest_neighbor", "resize_bicubic"):
    for label, options in SAMPLINGS.items():
        op(f"{method}_{label}", _resizes(method, options), IMAGES, grad=1)
op("resize_area", _resizes("resize_area", {}), IMAGES)
op("resize_area_corners", _resizes("resize_area", SAMPLINGS["corners"]), IMAGES)
op(
    "bilinear_deep",
    lambda tf, x: tf.image.resize_bilinear(x, [4, 3]),
    DEEP.astype("float64"),
    grad=1,
    tolerance=1e-5,
)
op("bilinear_from_one_pixel", lambda tf, x: tf.image.resize_bilinear(x, [9, 2]), normal(1, 1, 1, 2), grad=1)
op("bilinear_fed_size", lambda tf, x, size: tf.image.resize_bilinear(x, size), PHOTO[None], np.int32([2, 4]))
op("bilinear_to_nothing", lambda tf, x: tf.image.resize_bilinear(x, [0, 3]), IMAGES)
op("bilinear_of_one_image", lambda tf, x: tf.image.resize_bilinear(x, [2, 3]), PHOTO)
op("both_samplings", lambda tf, x: tf.image.resize_bilinear(x, [2, 3], True, half_pixel_centers=True), IMAGES)


composite("resize_images", lambda tf, x: [tf.image.resize_images(x, [3, 4], m) for m in range(4)], PHOTO)
composite("resize_to_same_size", lambda tf, x: tf.image.resize_images(x, [5, 6]), PHOTO)
composite("resize_in_proportion", lambda tf, x: tf.image.resize(x, [3, 9], preserve_aspect_ratio=True), PHOTO)
composite(
    "resize_with_pad", lambda tf, x: tf.image.resize_image_with_pad(x, 7, 4), PHOTO[..., :1] / np.float32(9)
)
composite("pad_to_box", lambda tf, x: tf.image.pad_to_bounding_box(x, 1, 0, 4, 4), DEEP[0], grad=1)
composite("pad_to_small_box", lambda tf, x: tf.image.pad_to_bounding_box(x, 1, 0, 5, 7), PHOTO)
composite("crop_to_box", lambda tf, x, n: tf.image.crop_to_bounding_box(x, n, 2, 3, n), PHOTO, np.int32(2))
composite("crop_outside", lambda tf, x: tf.image.crop_to_bounding_box(x, 3, 2, 3, 2), PHOTO)
composite(
    "crop_or_pad",
    lambda tf, x: [tf.image.resize_image_with_crop_or_pad(x, *s) for s in ([2, 9], [8, 3])],
    PHOTO,
)


@cases.probe
def batches(tf):
    x = tf.constant(IMAGES)
    results = [
        tf.image.resize_images(x, [2, 2]),
        tf.image.resize_image_with_crop_or_pad(x, 4, 2),
        tf.image.central_crop(x, 0.4),
        tf.image.crop_to_bounding_box(x, 1, 1, 2, 2),
    ]
    return [[y.name for y in results[:1]], [y.shape.as_list() for y in results], tf.Session().run(results)]


@cases.probe
def central_crop_of_unknown_size(tf):
    x = tf.placeholder(tf.uint8, [None, None, 2])
    cropped = tf.image.central_crop(x, 0.5)
    return cropped.shape.as_list(), tf.Session().run(cropped, {x: PHOTO})


@cases.probe
def random_crop_follows_the_graph_seed(tf):
    tf.set_random_seed(3)
    crops = [tf.random_crop(PHOTO, [2, 3, 2]) for _ in range(2)]
    with tf.Session() as sess:
        return [sess.run(crops) for _ in range(2)], raised(sess.run, tf.random_crop(PHOTO, [6, 3, 2]))


@cases.probe
def bad_resize_arguments(tf):
    resize = tf.image.resize_images
    return [
        raised(resize, PHOTO, [2.0, 3.0]),
        raised(resize, PHOTO, [2, 3, 1]),
        raised(resize, PHOTO[0], [2, 3]),
        raised(resize, PHOTO, [2, 3], 7),
        raised(tf.image.central_crop, PHOTO, 1.5),
    ]
