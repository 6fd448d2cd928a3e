"""Small networks with each arrangement of layers that `contrib.quantize` treats in its own way."""

from tests.harness import normal

MODELS = {}


def model(function):
    MODELS[function.__name__] = function
    return function


def _normalized(tf, training, **options):
    slim = tf.contrib.slim
    return {
        "normalizer_fn": slim.batch_norm,
        "normalizer_params": dict(is_training=training, decay=0.5, **options),
    }


@model
def biased_layers(tf, x, training):
    hidden = tf.layers.max_pooling2d(tf.layers.conv2d(x, 3, 2, activation=tf.nn.relu), 2, 1)
    hidden = tf.layers.dense(tf.layers.flatten(hidden), 4, tf.tanh)
    return tf.layers.dense(tf.identity(tf.layers.dense(hidden, 3)), 2)


@model
def bare_products(tf, x, training):
    rows = tf.reshape(x, [-1, 8])
    first = tf.nn.relu6(tf.matmul(rows, tf.Variable(normal(8, 3), name="a")))
    with tf.name_scope("second"):
        second = tf.matmul(first, tf.Variable(normal(3, 3), name="b")) + tf.Variable(normal(3), name="c")
    with tf.name_scope("third"):
        third = tf.matmul(second, tf.Variable(normal(3, 3), name="d"))
    with tf.name_scope("constant"):
        return tf.nn.relu(tf.matmul(third, normal(3, 2)))


@model
def folded(tf, x, training):
    slim = tf.contrib.slim
    x = slim.conv2d(x, 3, 2, activation_fn=tf.nn.relu6, **_normalized(tf, training, scale=True))
    x = slim.separable_conv2d(x, None, 2, 2, **_normalized(tf, training))
    x = slim.conv2d(x, 2, 1, activation_fn=None, **_normalized(tf, training))
    return slim.fully_connected(slim.flatten(x), 3, **_normalized(tf, training, scale=True))


@model
def unfused(tf, x, training):
    slim = tf.contrib.slim
    x = slim.conv2d(x, 3, 2, **_normalized(tf, training, scale=True, fused=False))
    x = slim.separable_conv2d(x, None, 2, 2, **_normalized(tf, training, fused=False))
    return slim.fully_connected(slim.flatten(x), 3, **_normalized(tf, training, fused=False))


@model
def residual(tf, x, training):
    slim = tf.contrib.slim
    with tf.variable_scope("before"):
        x = tf.nn.relu(x + slim.conv2d(x, 2, 1, activation_fn=None, **_normalized(tf, training)))
    with tf.variable_scope("linear"):
        x += slim.conv2d(x, 2, 1, activation_fn=None, **_normalized(tf, training))
    with tf.variable_scope("after"):
        x += slim.conv2d(x, 2, 1)
    with tf.variable_scope("both"):
        x = tf.nn.relu(x + slim.conv2d(x, 2, 1))
    with tf.variable_scope("projected"):
        return tf.nn.relu(slim.conv2d(x, 2, 1, activation_fn=None) + slim.conv2d(x, 2, 2, activation_fn=None))


@model
def separable(tf, x, training):
    x = tf.contrib.slim.separable_conv2d(x, 3, 2, 1, **_normalized(tf, training))
    return tf.layers.separable_conv2d(x, 2, 2, activation=tf.nn.relu)


@model
def dilated(tf, x, training):
    slim = tf.contrib.slim
    x = slim.separable_conv2d(x, None, 2, 1, rate=2, **_normalized(tf, training))
    x = slim.separable_conv2d(x, 2, 2, 1, rate=2)
    return slim.conv2d(x, 2, 2, rate=2)


@model
def arithmetic(tf, x, training):
    x = tf.layers.conv2d(x, 2, 1, activation=tf.nn.relu)
    with tf.name_scope("hard_swish"):
        x = x * tf.nn.relu6(x + 3) * (1 / 6)
    gate = tf.layers.conv2d(tf.reduce_mean(x, [1, 2], True), 2, 1, activation=tf.sigmoid)
    with tf.name_scope("gated"):
        x = x * gate
    with tf.name_scope("last"):
        y = tf.layers.conv2d(x, 2, 1, activation=tf.nn.relu)
        return tf.concat([y * 2 + y * y, tf.nn.avg_pool(y, [1] * 4, [1] * 4, "SAME") + 1], 3)


@model
def core_layers(tf, x, training):
    x = tf.layers.conv2d(x, 3, 2, use_bias=False)
    x = tf.nn.relu(tf.layers.batch_normalization(x, momentum=0.5, training=training))
    x = tf.layers.conv2d(x, 3, 2)
    x = tf.nn.relu(tf.layers.batch_normalization(x, momentum=0.5, training=training))
    x = tf.layers.dense(tf.layers.flatten(x), 3, use_bias=False)
    return tf.nn.relu(tf.layers.batch_normalization(x, momentum=0.5, training=training))


@model
def resources(tf, x, training):
    with tf.variable_scope("net", use_resource=True):
        x = tf.contrib.slim.conv2d(x, 3, 2, **_normalized(tf, training))
        return tf.contrib.slim.fully_connected(tf.contrib.slim.flatten(x), 2, None)


@model
def keras_layers(tf, x, training):
    layers = tf.keras.layers
    x = layers.BatchNormalization(momentum=0.5)(layers.Conv2D(3, 2, use_bias=False)(x), training=training)
    x = layers.DepthwiseConv2D(2, activation="relu")(layers.ReLU(6.0)(x))
    return layers.Dense(2, "softmax")(layers.Flatten()(x))


@model
def shared_weights(tf, x, training):
    layer = tf.layers.Conv2D(2, 1, activation=tf.nn.relu)
    return tf.layers.conv2d_transpose(layer(layer(x)), 2, 2, activation=tf.nn.relu)


@model
def inverted_residual(tf, x, training):
    slim = tf.contrib.slim
    for _ in range(2):
        with tf.variable_scope(None, "block"):
            wide = tf.identity(slim.conv2d(x, 4, 1, **_normalized(tf, training)), "expanded")
            narrow = slim.conv2d(wide, 2, 1, activation_fn=tf.identity, **_normalized(tf, training))
            x = tf.identity(tf.identity(narrow) + x, "output")
    return slim.max_pool2d(x, 2) * 2 + tf.reduce_max(x) * 3
