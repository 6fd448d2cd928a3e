"""Models that differ between training and inference, each written in another common way."""

import stillflow as tf

slim = tf.contrib.slim


def layers(x, training):
    h = tf.layers.batch_normalization(tf.layers.conv2d(x, 4, 3), momentum=0.5, training=training)
    h = tf.layers.dropout(tf.layers.flatten(tf.nn.relu(h)), 0.5, training=training)
    return tf.layers.batch_normalization(tf.layers.dense(h, 8), momentum=0.5, training=training)


def several_axes(x, training):
    return tf.layers.batch_normalization(x, axis=[1, 3], momentum=0.5, training=training)


def updates_in_place(x, training):
    options = {"decay": 0.5, "updates_collections": None, "is_training": training}
    h = slim.batch_norm(slim.batch_norm(x, fused=True, **options), fused=False, **options)
    return slim.dropout(h, 0.7, is_training=training)


def debiased(x, training):
    return slim.batch_norm(x, decay=0.5, zero_debias_moving_mean=True, is_training=training)


def shared(x, training):
    def tower(h):
        return tf.layers.batch_normalization(
            h, momentum=0.5, training=training, name="n", reuse=tf.AUTO_REUSE
        )

    return tower(x) + tower(x * x)


def keras(x, training):
    h = tf.keras.layers.BatchNormalization(momentum=0.5)
    y = tf.keras.layers.SpatialDropout2D(0.5)(h(x, training=training), training=training)
    for update in h.updates:
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, update)
    y = tf.keras.layers.GaussianNoise(1.0)(y, training=training)
    return tf.keras.layers.GaussianDropout(0.5)(y, training=training)


def _by_hand(x, choose):
    shift = tf.get_variable("shift", [2])
    old = [tf.get_variable(name, initializer=[1.0, 1.0], trainable=False) for name in ("m", "v")]

    def fresh():
        new = tf.nn.moments(x, [0, 1, 2])
        with tf.control_dependencies([tf.assign(a, a * 0.5 + b * (1 - 0.5)) for a, b in zip(old, new)]):
            return [tf.identity(each) for each in new]

    mean, variance = choose(fresh, lambda: [tf.identity(each) for each in old])
    return tf.nn.batch_normalization(x, mean, variance, shift, None, 1e-3)


def by_hand(x, training):
    if isinstance(training, bool):
        return _by_hand(x, lambda fresh, old: fresh() if training else old())
    return _by_hand(x, lambda fresh, old: tf.cond(tf.logical_not(training), old, fresh))


def recurrent(x, training):
    keep = (0.5 if training else 1.0) if isinstance(training, bool) else tf.where(training, 0.5, 1.0)
    cell = tf.nn.rnn_cell.DropoutWrapper(
        tf.nn.rnn_cell.GRUCell(3), keep, keep, variational_recurrent=True, input_size=2, dtype=tf.float32
    )
    return tf.nn.dynamic_rnn(tf.nn.rnn_cell.DropoutWrapper(cell, keep), x[:, 0], dtype=tf.float32)[0]


def branch_in_a_loop(x, training):
    scale = tf.get_variable("scale", [2])
    return tf.map_fn(lambda row: tf.layers.dropout(row * scale, training=training), x)


def updates_in_a_loop(x, training):
    shift = tf.get_variable("shift", [2])
    old = [tf.get_variable(name, initializer=[1.0, 1.0], trainable=False) for name in ("m", "v")]

    def normalize(step):
        if training is False:
            return tf.nn.batch_normalization(step, *old, shift, None, 1e-3)
        new = tf.nn.moments(step, [0, 1])
        with tf.control_dependencies([tf.assign_sub(a, (a - b) * 0.5) for a, b in zip(old, new)]):
            return tf.nn.batch_normalization(step, *new, shift, None, 1e-3)

    return tf.map_fn(normalize, tf.transpose(x, [1, 0, 2, 3]))


MODELS = [
    updates_in_a_loop,
    layers,
    several_axes,
    updates_in_place,
    debiased,
    shared,
    keras,
    by_hand,
    recurrent,
    branch_in_a_loop,
]
