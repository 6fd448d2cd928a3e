from tests.harness import Cases, normal, raised

cases = Cases()
op = cases.op
IMAGES, FILTER = normal(2, 5, 4, 2), normal(3, 2, 2, 3)
VOLUMES, CUBE = normal(1, 3, 4, 3, 2), normal(2, 2, 3, 2, 1)
UNIT, TWO = [1, 1, 1, 1], [1, 2, 2, 1]


def call(function, *args, **kwargs):
    return lambda tf, *inputs: getattr(tf.nn, function)(*inputs, *args, **kwargs)


op("same", call("conv2d", UNIT, "SAME"), IMAGES, FILTER, grad=2)
op("same_strided", call("conv2d", [1, 2, 3, 1], "SAME"), IMAGES, FILTER, grad=1)
op("valid_with_remainder", call("conv2d", 3, "VALID"), IMAGES, FILTER, grad=1)
op("explicit", call("conv2d", [2, 1], [[0, 0], [4, 0], [1, 2], [0, 0]]), IMAGES, FILTER, grad=1)
op("dilated", call("conv2d", 1, "SAME", dilations=[1, 2, 3, 1]), IMAGES, FILTER)
op("pointwise", call("conv2d", 1, "SAME"), IMAGES, normal(1, 1, 2, 3), grad=1)
op("pointwise_strided", call("conv2d", 2, "SAME"), IMAGES, normal(1, 1, 2, 1), grad=1)
op("filter_beyond_image", call("conv2d", 1, "SAME"), normal(1, 1, 2, 1), normal(4, 5, 1, 1), grad=1)
op("double", call("conv2d", 1, "VALID"), IMAGES.astype("float64"), FILTER.astype("float64"), grad=1)
op("half", call("conv2d", 1, "VALID"), IMAGES.astype("float16"), FILTER.astype("float16"), grad=1)
op("no_images", call("conv2d", 1, "SAME"), normal(0, 5, 4, 2), FILTER)
op("filter_one_too_large", call("conv2d", 1, "VALID"), normal(1, 2, 2, 2), FILTER)
op("filter_far_too_large", call("conv2d", 1, "VALID"), normal(1, 1, 2, 2), FILTER)
op("wrong_rank", call("conv2d", 1, "SAME"), normal(3, 3, 2), FILTER)
op("batch_stride", call("conv2d", [2, 1, 1, 1], "SAME"), IMAGES, FILTER)

SMALL = normal(1, 2, 2, 3)
op("transpose_same", call("conv2d_transpose", [1, 4, 3, 2], 2), SMALL, FILTER, grad=2)
op("transpose_valid", call("conv2d_transpose", [1, 6, 4, 2], TWO, "VALID"), SMALL, FILTER, grad=1)
op(
    "transpose_any_batch",
    lambda tf, x, w: tf.nn.conv2d_transpose(x, w, [tf.shape(x)[0], 4, 4, 2], TWO),
    SMALL,
    FILTER,
    grad=1,
)
op("transpose_wrong_size", call("conv2d_transpose", [1, 7, 4, 2], 2), SMALL, FILTER)
op("transpose_wrong_batch", call("conv2d_transpose", [2, 4, 4, 2], 2), SMALL, FILTER)
op("transpose_minus_one", call("conv2d_transpose", [-1, 4, 4, 2], 2), SMALL, FILTER)
op(
    "by_filter",
    lambda tf, x, g: tf.nn.conv2d_backprop_filter(x, [2, 2, 2, 3], g, TWO, "SAME"),
    normal(1, 3, 4, 2),
    SMALL,
    grad=1,
)

op("conv1d", call("conv1d", 2, "SAME"), normal(2, 5, 2), normal(3, 2, 2), grad=1)
op("conv1d_transpose", call("conv1d_transpose", [1, 5, 1], 2), normal(1, 3, 2), normal(3, 1, 2), grad=1)
op("conv3d", call("conv3d", [1, 1, 2, 1, 1], "SAME"), VOLUMES, CUBE, grad=2)
op("conv3d_transpose", call("conv3d_transpose", [1, 3, 4, 3, 2], 2), normal(1, 2, 2, 2, 1), CUBE, grad=1)
op("conv_transpose", call("conv_transpose", [1, 4, 3, 2], 2), SMALL, FILTER)

op("depthwise", call("depthwise_conv2d", UNIT, "SAME"), IMAGES, normal(3, 2, 2, 1), grad=2)
op("depthwise_multiplied", call("depthwise_conv2d", TWO, "VALID"), IMAGES, FILTER, grad=1)
op("depthwise_wrong_depth", call("depthwise_conv2d_native", UNIT, "SAME"), IMAGES, normal(1, 1, 1, 2))
op("separable", call("separable_conv2d", TWO, "SAME"), IMAGES, FILTER, normal(1, 1, 6, 2), grad=1)
op("convolution", call("convolution", "SAME", [2, 1]), IMAGES, FILTER)
op("convolution_1d", call("convolution", "VALID", name="line"), normal(1, 4, 2), normal(2, 2, 1))


def with_filter(name, weights, *args, **kwargs):
    """Dilation needs the filter's shape while the graph is built."""
    return lambda tf, x: getattr(tf.nn, name)(x, tf.constant(weights), *args, **kwargs)


op("atrous", with_filter("atrous_conv2d", FILTER, 2, "SAME"), IMAGES, grad=1)
op(
    "dilated_1d",
    with_filter("convolution", normal(2, 2, 1), "VALID", dilation_rate=[3]),
    normal(1, 7, 2),
    grad=1,
)
op("dilated_3d", with_filter("convolution", CUBE, "SAME", dilation_rate=[2, 1, 2]), VOLUMES)
op("dilated_depthwise", with_filter("depthwise_conv2d", FILTER, UNIT, "SAME", [2, 3]), IMAGES, grad=1)
for padding, sizes in (("SAME", [1, 2, 2, 2]), ("VALID", [1, 6, 4, 2])):
    op(
        "atrous_transpose_" + padding,
        lambda tf, x, sizes=sizes, padding=padding: tf.nn.atrous_conv2d_transpose(
            tf.reshape(x, SMALL.shape), FILTER, sizes, 2, padding
        ),
        SMALL,
        grad=1,
        same_graph=False,
    )


def skipping_an_axis(tf, x):
    def running_sum(blocks, count, padding):
        return blocks[:, 1:, :, 1:] + blocks[:, :-1, :, :-1]

    return tf.nn.with_space_to_batch(x, [2, 2], "VALID", running_sum, spatial_dims=[1, 3])


op("space_to_batch_axes", skipping_an_axis, normal(1, 5, 2, 3))

HEIGHTS = normal(2, 3, 2)
op("dilation", call("dilation2d", [1, 2, 1, 1], [1, 1, 2, 1], "SAME"), IMAGES, HEIGHTS, grad=1)
op("erosion", call("erosion2d", UNIT, UNIT, "VALID"), IMAGES, HEIGHTS, grad=1)
op("flat_dilation", call("dilation2d", UNIT, UNIT, "SAME"), IMAGES.round(), HEIGHTS * 0, grad=1)


def patches(tf, x):
    x.set_shape(IMAGES.shape)  # 1.15's gradient needs it
    return tf.extract_image_patches(x, [1, 2, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME")


def volume_patches(tf, x):
    x.set_shape(VOLUMES.shape)
    return tf.extract_volume_patches(x, [1, 2, 2, 2, 1], [1, 1, 2, 1, 1], "VALID")


op("patches", patches, IMAGES, grad=1)
op("volume_patches", volume_patches, VOLUMES, grad=1)


@cases.probe
def mistakes(tf):
    x, w = tf.constant(IMAGES), tf.constant(FILTER)
    return [
        raised(tf.nn.conv2d, x, w, 1, "same"),
        raised(tf.nn.conv2d, tf.zeros([1, 3, 3, 3]), w, 1, "SAME"),
        raised(tf.nn.conv2d, x, w, [1, 1, 1], "SAME"),
        raised(tf.nn.conv2d, x, w, 0, "SAME"),
        raised(tf.nn.conv2d, x, w, 1, [[0, 0], [1, 1]]),
        raised(tf.nn.conv2d, x, w, 1, [[1, 0], [0, 0], [0, 0], [0, 0]]),
        raised(tf.nn.conv2d, x, FILTER.astype("int32"), 1, "SAME", filters=w),
        raised(tf.nn.conv1d, x[0], w[0], 1, "SAME", data_format="NDHWC"),
        raised(tf.nn.convolution, x, w, "SAME", [2, 2], [2, 2]),
        raised(tf.nn.atrous_conv2d, x, w, 0, "SAME"),
        raised(tf.nn.separable_conv2d, x, w, tf.zeros([2, 1, 6, 1]), UNIT, "SAME"),
    ]
