"""tf.layers, and the Keras classes behind it."""

import copy

from tests.cases._layers import adder, collections
from tests.harness import Cases, normal, raised

cases = Cases()
add = adder(cases)
ROWS, SEQUENCES, IMAGES, VOLUMES = (4, 3), (2, 6, 3), (2, 5, 6, 3), (2, 4, 3, 4, 2)


def function(case, kind, inputs, *args, **kwargs):
    same_name = kwargs.pop("same_name", True)
    add(case, lambda tf, x: getattr(tf.layers, kind)(x, *args, **kwargs), inputs, same_name=same_name)


def keras(case, name, inputs, *args, **kwargs):
    add(case, lambda tf, x: getattr(tf.keras.layers, name)(*args, **kwargs)(x), inputs)


add(
    "dense",
    lambda tf, x: tf.layers.dense(
        x, 2, tf.tanh, kernel_regularizer=tf.nn.l2_loss, activity_regularizer=tf.nn.l2_loss
    ),
    ROWS,
)
function("dense on sequences", "dense", SEQUENCES, 2, "relu", False, name="projection")
function("frozen dense", "dense", normal(4, 3, dtype="float64"), 2, trainable=False)
function("flatten", "flatten", IMAGES, data_format="channels_first")
function("dropout at rest", "dropout", ROWS)
add("dropout", lambda tf, x, on: tf.layers.dropout(x, 0.4, [None, 1], 3, on), (8, 2), True, same_name=False)
function("causal conv1d", "conv1d", SEQUENCES, 2, 3, padding="causal", dilation_rate=2)
function("conv1d", "conv1d", SEQUENCES, 2, 3, 2, use_bias=False)
function("conv2d", "conv2d", IMAGES, 2, (3, 2), (2, 2), "SAME", use_bias=False)
function("dilated conv2d", "conv2d", IMAGES, 2, 2, dilation_rate=2)
function("conv3d", "conv3d", VOLUMES, 2, 2)
function("conv2d_transpose", "conv2d_transpose", IMAGES, 2, (3, 1), 2, "valid", "channels_last", "tanh")
function("conv3d_transpose", "conv3d_transpose", VOLUMES, 1, 2, 2, "same", use_bias=False)
function("separable_conv1d", "separable_conv1d", SEQUENCES, 2, 3, 2, depth_multiplier=2, same_name=False)
function("separable_conv2d", "separable_conv2d", IMAGES, 2, 3, 1, "same", dilation_rate=2)
for kind in ("max", "average"):
    for rank, shape in enumerate((SEQUENCES, IMAGES, VOLUMES), 1):
        function(f"{kind}_pooling{rank}d", f"{kind}_pooling{rank}d", shape, 3, 2, "same")
keras("output padding", "Conv2DTranspose", IMAGES, 2, (4, 3), 2, "same", (1, 0))
keras("dilated transpose", "Conv2DTranspose", IMAGES, 2, 2, dilation_rate=2)
keras("depthwise", "DepthwiseConv2D", IMAGES, 2, 2, depth_multiplier=2)


def batch_norm(case, inputs, **settings):
    def build(tf, x, training):
        return tf.layers.batch_normalization(x, momentum=0.7, training=training, **settings)

    add(f"{case}, training", lambda tf, x: build(tf, x, True), inputs)
    add(f"{case}, at rest", lambda tf, x: build(tf, x, False), inputs)
    add(f"{case}, told to train", build, inputs, True, compiled=True)
    add(f"{case}, told to rest", build, inputs, False)


batch_norm("fused batch norm", IMAGES, scale=False)
batch_norm("batch norm", SEQUENCES, axis=1, center=False)
batch_norm(
    "renorm", ROWS, renorm=True, renorm_momentum=0.8, renorm_clipping={"rmin": 0.5, "rmax": 1.5, "dmax": 0.3}
)
function("batch norm on two axes", "batch_normalization", SEQUENCES, [1, 2], training=True)
function("frozen batch norm", "batch_normalization", IMAGES, training=True, trainable=False)
function(
    "virtual batches", "batch_normalization", (6, 2, 3), training=True, virtual_batch_size=3, same_name=False
)
add(
    "adjusted batch norm",
    lambda tf, x: tf.layers.batch_normalization(
        x, training=True, adjustment=lambda shape: (tf.fill(shape[-1:], 2.0), tf.fill(shape[-1:], 0.5))
    ),
    ROWS,
)


@cases.probe
def names_and_sharing(tf):
    x = tf.placeholder(tf.float32, [None, 3])
    first, second = tf.layers.Dense(2, kernel_regularizer=tf.nn.l2_loss), tf.layers.Dense(2)
    outputs = [second(x), first(x), first.apply(x)]
    with tf.name_scope("ignored"):
        outputs += [first(x), tf.layers.dense(x, 2)]
    for reuse in (None, True):
        with tf.variable_scope("outer", reuse=reuse):
            outputs += [
                tf.layers.dense(x, 2),
                tf.layers.dense(x, 2, name="named", kernel_regularizer=tf.nn.l2_loss),
            ]
    outputs += [tf.layers.Dense(2, name="twice")(x) for _ in range(2)]
    outputs += [tf.layers.dense(x, 2, reuse=reuse) for reuse in (True, tf.AUTO_REUSE)]
    early = tf.layers.Dense(2, name="early")
    early.build([None, 3])
    outputs += [early(x), copy.deepcopy(tf.layers.Dense(2))(x)]
    return {
        "layers": [[layer.name, layer.scope_name, len(layer.losses)] for layer in (first, second, early)],
        "outputs": [output.name for output in outputs],
        "collections": collections(tf),
        "penalties": [loss.name for loss in tf.get_collection("regularization_losses")],
    }


@cases.probe
def settings_of_the_scope(tf):
    x, parts = tf.placeholder(tf.float32, [None, 4]), tf.fixed_size_partitioner(2)
    with tf.variable_scope(
        "a", initializer=tf.ones_initializer(), regularizer=tf.nn.l2_loss, partitioner=parts
    ):
        y = tf.layers.batch_normalization(
            tf.layers.dense(x, 2, kernel_regularizer=tf.reduce_sum), training=True
        )
    with tf.variable_scope("b", use_resource=True):
        tf.layers.dense(x, 1, kernel_initializer=tf.zeros_initializer)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        values = sess.run([y, tf.get_collection("regularization_losses")], {x: normal(3, 4)})
    return [values, [[v.name, v.dtype.name] for v in tf.global_variables()]]


@cases.probe
def a_users_layer(tf):
    class Scaled(tf.layers.Layer):
        def build(self, input_shape):
            self.factor = self.add_variable("factor", [input_shape[-1].value])
            self.count = self.add_variable("count", [], tf.int32, trainable=False)
            self.inner = tf.layers.Dense(2)

        def call(self, inputs, scope=None):
            self.add_update(self.count.assign_add(1))
            return tf.identity(self.inner(inputs * self.factor), scope.name)

    layer, x = Scaled(), tf.placeholder(tf.float32, [None, 3])
    outputs = [layer(x, scope="chosen").name, layer(x).name]
    return [outputs, [v.name for v in layer.weights], collections(tf), len(tf.get_collection("update_ops"))]


@cases.probe
def configs_and_shapes(tf):
    layers = tf.keras.layers
    made = [
        (layers.Dense(2, "relu", input_dim=3), ROWS),
        (layers.Dropout(0.1), ROWS),
        (layers.Flatten(), IMAGES),
        (layers.Conv1D(2, 3, 2, "same"), SEQUENCES),
        (layers.Conv2D(2, 3, data_format="channels_first", kernel_constraint="non_neg"), IMAGES),
        (layers.Conv2DTranspose(2, 3, 2, output_padding=1), IMAGES),
        (layers.Conv3DTranspose(2, 3, 2), VOLUMES),
        (layers.DepthwiseConv2D(2, depth_multiplier=2), IMAGES),
        (layers.MaxPooling1D(), SEQUENCES),
        (layers.AveragePooling3D(2, 1, "same"), VOLUMES),
        (layers.BatchNormalization(), IMAGES),
    ]
    return [
        [
            type(layer).from_config(layer.get_config()).get_config(),
            layer.compute_output_shape(tf.TensorShape(shape)).as_list(),
        ]
        for layer, shape in made
    ]


@cases.probe
def mistakes(tf):
    rows, images = tf.zeros(ROWS), tf.zeros(IMAGES)
    dense = tf.layers.Dense(2)
    dense(rows)
    tf.layers.dense(rows, 2, name="taken")
    return [
        raised(tf.layers.dense, rows, 2, name="taken"),
        raised(tf.layers.dense, rows, 2, name="missing", reuse=True),
        raised(tf.layers.dense, tf.placeholder(tf.float32, [None, None]), 2),
        raised(tf.layers.dense, tf.zeros(ROWS, tf.int32), 2),
        raised(tf.layers.dense, rows, 2, activation_fn=None),
        raised(dense, rows[:, :2]),
        raised(tf.layers.conv2d, rows, 2, 2),
        raised(tf.layers.conv2d, images, 2, (1, 2, 3)),
        raised(tf.layers.conv2d, images, 2, 2, padding="full"),
        raised(tf.layers.conv2d, images, 2, 2, 2, dilation_rate=2),
        raised(tf.layers.conv2d, images, 2, 9),
        raised(tf.layers.batch_normalization, rows, 2),
        raised(tf.layers.dropout, rows, training="yes"),
    ]
