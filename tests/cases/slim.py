"""tf.contrib.layers, tf.contrib.framework and slim."""

import contextlib
import io
import tempfile

import numpy as np

from tests.cases._layers import adder, collections, load_weights
from tests.harness import Cases, integers, normal, raised, uniform

cases = Cases()
add = adder(cases)
ROWS, SEQUENCES, IMAGES, VOLUMES = (4, 3), (2, 6, 3), (2, 5, 3, 4), (2, 4, 3, 4, 2)
LISTED = {"variables_collections": ["listed"], "outputs_collections": "outputs"}
IDS = integers(3, 4, high=5)


def layer(case, name, inputs, *args, **kwargs):
    same_name = kwargs.pop("same_name", True)
    add(case, lambda tf, x: getattr(tf.contrib.slim, name)(x, *args, **kwargs), inputs, same_name=same_name)


layer("fully_connected", "fully_connected", SEQUENCES, 2, **LISTED)
layer("linear", "linear", ROWS, 2, biases_initializer=None)
layer("legacy_relu", "legacy_relu", ROWS, 2)
layer("conv2d", "conv2d", IMAGES, 2, [3, 2], 2, variables_collections={"biases": ["listed"]})
layer("conv1d", "conv1d", SEQUENCES, 2, 2, rate=2, trainable=False)
layer("convolution", "convolution", VOLUMES, 2, 2, padding="VALID")
layer("conv2d_transpose", "conv2d_transpose", IMAGES, 2, 3, 2)
layer("conv3d_transpose", "conv3d_transpose", VOLUMES, 1, 2)
layer("conv2d_in_plane", "conv2d_in_plane", IMAGES, 2)
layer("separable_conv2d", "separable_conv2d", IMAGES, 2, 2, 2, **LISTED)
layer("depthwise only", "separable_conv2d", IMAGES, None, 2, 2, 2, **LISTED)
layer("bias_add", "bias_add", ROWS, **LISTED)
layer("max_pool2d", "max_pool2d", IMAGES, 2, outputs_collections="outputs")
layer("avg_pool3d", "avg_pool3d", VOLUMES, 3, 1, "SAME", scope="smooth")
layer("pool", "pool", SEQUENCES, 2, "AVG", dilation_rate=2, same_name=False)
layer("dropout", "dropout", ROWS, 0.7, seed=1)
layer("flatten", "flatten", IMAGES)
layer("softmax", "softmax", SEQUENCES)
layer("maxout", "maxout", IMAGES, 2)
layer("spatial_softmax", "spatial_softmax", IMAGES, 2.0, same_name=False)
layer("images_to_sequence", "images_to_sequence", IMAGES)
layer("scale_gradient", "scale_gradient", ROWS, 0.3, same_name=False)
layer("layer_norm", "layer_norm", SEQUENCES, **LISTED)
layer("layer_norm, last axis", "layer_norm", SEQUENCES, False, begin_norm_axis=-1, begin_params_axis=1)
layer("instance_norm", "instance_norm", IMAGES)
layer("instance_norm, channels first", "instance_norm", IMAGES, scale=False, data_format="NCHW")
layer("group_norm", "group_norm", IMAGES, 2, same_name=False)
layer("group_norm, channels first", "group_norm", (2, 4, 2, 3), 2, 1, (2, 3), same_name=False)
layer("unit_norm", "unit_norm", ROWS, 1)
layer("gdn", "gdn", IMAGES, same_name=False)
layer("inverse gdn", "gdn", SEQUENCES, True, same_name=False)
layer("embed_sequence", "embed_sequence", IDS, 5, 2)
layer("embed_sequence, unique", "embed_sequence", IDS, 5, 2, True, same_name=False)
layer("bow_encoder", "bow_encoder", IDS, 5, 2, same_name=False)
layer("bow_encoder, dense", "bow_encoder", IDS, 5, 2, False)
add("one_hot_encoding", lambda tf, ids, x: tf.contrib.slim.one_hot_encoding(ids[:, 0], 3) * x, IDS, (3, 3))
add(
    "sequence_to_images",
    lambda tf, x: tf.contrib.slim.sequence_to_images(tf.reshape(x, [2, 6, 3]), 3),
    SEQUENCES,
)
add("repeat", lambda tf, x: tf.contrib.slim.repeat(x, 2, tf.contrib.slim.conv2d, 2, 1), IMAGES)
add("stack", lambda tf, x: tf.contrib.slim.stack(x, tf.contrib.slim.linear, [3, (2,)], scope="mlp"), ROWS)


def reversible(tf, x):
    def half(x, side=()):
        return tf.layers.dense(tf.concat([x, *side], 1), 3, tf.tanh)

    return tf.concat(tf.contrib.layers.rev_block(x, 2 * x, half, half, 2, f_side_input=[x + 1]), 1)


add("rev_block", reversible, ROWS)

BATCH_NORMS = {
    "images": (IMAGES, dict(LISTED, scale=True)),
    "rows": (ROWS, {"scale": True}),
    "unfused rows": (ROWS, {"fused": False}),
    "sequences": (SEQUENCES, {"data_format": "NCHW"}),
    "at once": (IMAGES, {"updates_collections": None, "scale": True}),
    "at once, unfused": (SEQUENCES, {"updates_collections": None}),
    "frozen": (IMAGES, {"trainable": False}),
    "frozen, own collection": (IMAGES, {"trainable": False, "updates_collections": ["updates"]}),
    "debiased": (SEQUENCES, {"zero_debias_moving_mean": True}),
    "renorm": (ROWS, {"renorm": True}),
}
for case, (shape, settings) in BATCH_NORMS.items():
    layer(f"batch_norm, {case}", "batch_norm", shape, 0.7, **settings)
for case in ("rows", "at once", "at once, unfused"):
    for training in (True, False):

        def build(tf, x, told, settings=BATCH_NORMS[case][1]):
            return tf.contrib.slim.batch_norm(x, 0.7, is_training=told, **settings)

        add(f"batch_norm, {case}, told {training}", build, BATCH_NORMS[case][0], training, compiled=training)
add("batch_norm, weighted", lambda tf, x, w: tf.contrib.slim.batch_norm(x, batch_weights=w), ROWS, uniform(4))


def scoped_model(tf, x):
    slim = tf.contrib.slim
    penalties = (
        slim.l1_l2_regularizer(0.1, 0.2),
        slim.sum_regularizer([slim.l1_regularizer(0.3), slim.l2_regularizer(0.0)]),
    )
    with slim.arg_scope([slim.conv2d, slim.fully_connected], weights_regularizer=penalties[0]) as outer:
        slim.variable("unaffected", [1])
        with slim.arg_scope([slim.conv2d], normalizer_fn=slim.batch_norm, normalizer_params={"scale": True}):
            for reuse in (None, True):
                x = slim.conv2d(
                    x,
                    4,
                    1,
                    scope="shared",
                    reuse=reuse,
                    weights_initializer=slim.variance_scaling_initializer(),
                )
    with slim.arg_scope([slim.conv2d], activation_fn=None), slim.arg_scope(outer):
        x = slim.conv2d(x, 2, 1, weights_initializer=slim.xavier_initializer(False))
    x = slim.fully_connected(
        slim.flatten(x), 2, None, weights_initializer=slim.variance_scaling_initializer(1.5, "FAN_OUT", True)
    )
    slim.apply_regularization(penalties[1], slim.get_variables_by_name("biases"))
    return x


add("arg scopes, sharing and penalties", scoped_model, (2, 2, 2, 4))


def names(variables):
    return [v.name for v in variables]


@cases.probe
def finding_variables(tf):
    slim = tf.contrib.slim
    with tf.variable_scope("a") as scope, slim.arg_scope([slim.model_variable], device="/cpu:0"):
        slim.fully_connected(tf.zeros(ROWS), 2, scope="fc")
        slim.variable("weights_2", [1], trainable=False)
    slim.model_variable("ab", [2], collections=["listed"])
    slim.add_model_variable(slim.global_variable(1, name="weights"))
    slim.local_variable(2)
    with slim.arg_scope([slim.variable], device=slim.VariableDeviceChooser(2)):
        slim.variable("p", [1]), slim.variable("q", [1])
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed):
        sizes = slim.model_analyzer.analyze_vars(slim.get_model_variables(), True)
    found = [
        slim.get_variables(scope),
        slim.get_variables("a/", "s"),
        slim.get_variables_by_name("weights"),
        slim.get_variables_by_suffix("biases"),
        slim.get_trainable_variables("a"),
        slim.get_local_variables(),
        slim.get_variables_to_restore(["a", "weights"], ["a/fc/b"]),
        slim.filter_variables(tf.global_variables(), ["a"], ["weights$", "2"]),
        [slim.get_unique_variable("a/fc/weights")],
    ]
    devices = [v.device for v in tf.global_variables()]
    return [[names(each) for each in found], collections(tf), devices, sizes, printed.getvalue()]


@cases.probe
def restoring(tf):
    slim, path = tf.contrib.slim, tempfile.mkdtemp() + "/model"
    kept = tf.get_variable("kept", initializer=normal(4, 2))
    parts = tf.get_variable(
        "parts", [4], initializer=tf.constant_initializer(normal(2)), partitioner=tf.fixed_size_partitioner(2)
    )
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        tf.train.Saver().save(sess, path)
        new = tf.Variable([1.0], name="new")
        everything, seen = [kept, new] + list(parts), []
        steps = [
            slim.assign_from_checkpoint_fn(path, [kept, new], ignore_missing_vars=True),
            lambda sess: sess.run(*slim.assign_from_checkpoint(path, everything, True)),
            slim.assign_from_values_fn({"new": np.array([7]), "kept": np.arange(8)}),
        ]
        for step in steps:
            sess.run([v.assign(tf.zeros(v.shape)) for v in everything])
            step(sess)
            seen.append(sess.run(everything))
    mistakes = [raised(slim.assign_from_checkpoint, path, wrong) for wrong in ([new], {"kept": new})]
    return [
        seen,
        mistakes,
        slim.assign_from_checkpoint_fn(path, [new], True),
        raised(slim.assign_from_values, {"z": 1}),
    ]


@cases.probe
def shape_checks_and_smart_branches(tf):
    framework, x, flag = tf.contrib.framework, tf.placeholder(tf.float32), tf.placeholder(tf.bool, [])
    checks = [framework.with_shape([2], x), framework.with_same_shape(tf.tile(x, [1]), tf.zeros([2]))]
    pairs = [(tf.constant(False), lambda: 1 / 0), (flag, lambda: x + 1), (tf.constant(True), lambda: x + 2)]
    chosen = [framework.smart_case(pairs), framework.smart_cond(1, lambda: x, lambda: 1 / 0)]
    with tf.Session() as sess:
        return [
            sess.run([checks, chosen, tf.contrib.slim.bucketize(x, [1.5])], {x: [1, 2], flag: False}),
            [raised(sess.run, check, {x: [1, 2, 3]}) for check in checks],
            [raised(framework.with_shape, [3], tf.zeros([2])), raised(framework.assert_scalar_int, 1.0)],
            names(framework.get_placeholders(sess.graph)),
        ]


def trained(name, make):
    def probe(tf):
        slim = tf.contrib.slim
        embedded = slim.embed_sequence(IDS, 5, 2)
        loss = tf.reduce_sum(tf.sin(slim.fully_connected(embedded, 2, normalizer_fn=slim.batch_norm)))
        step = make(tf, loss)
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            load_weights(tf, sess)
            losses = [sess.run(step) for _ in range(3)]
            state = sess.run(tf.global_variables())
        return [
            losses,
            state,
            names(tf.global_variables()),
            names(tf.get_collection("summaries")),
            step.op.type,
        ]

    cases.probe(probe, name, 1e-3, compiled="slim" in name)


trained(
    "slim's train op",
    lambda tf, loss: tf.contrib.slim.learning.create_train_op(
        loss,
        tf.train.GradientDescentOptimizer(0.1),
        clip_gradient_norm=0.5,
        summarize_gradients=True,
        gradient_multipliers={"EmbedSequence/embeddings": 0.1},
    ),
)
trained(
    "train op without updates",
    lambda tf, loss: tf.contrib.training.create_train_op(
        loss, tf.train.GradientDescentOptimizer(0.1), None, [], tf.trainable_variables("fully")
    ),
)
trained(
    "optimize_loss",
    lambda tf, loss: tf.contrib.layers.optimize_loss(
        loss,
        tf.train.create_global_step(),
        0.1,
        "Momentum",
        gradient_multipliers={"fully_connected/weights:0": 0.5},
        clip_gradients=1.0,
        learning_rate_decay_fn=lambda rate, step: tf.train.exponential_decay(rate, step, 1, 0.5),
        summaries=tf.contrib.layers.OPTIMIZER_SUMMARIES,
    ),
)
trained(
    "adaptive clipping",
    lambda tf, loss: tf.contrib.layers.optimize_loss(
        loss,
        None,
        tf.constant(0.1),
        tf.train.GradientDescentOptimizer,
        clip_gradients=tf.contrib.slim.adaptive_clipping_fn(0.5, 0.6, 5.0, report_summary=True),
    ),
)


@cases.probe
def summaries(tf):
    slim, x = tf.contrib.slim, tf.constant(normal(1, 2, 2, 1), name="x")
    tf.add_to_collection("activations", tf.nn.relu6(x))
    slim.summarize_activations()
    slim.summarize_tensors([x, tf.constant(1.0, name="one")])
    slim.summaries.add_image_summaries([x], "images")
    slim.summaries.add_histogram_summary(x, "spread", "p")
    slim.summaries.add_zero_fraction_summaries([x])
    with tf.Session() as sess:
        return [value.tag for value in tf.Summary.FromString(sess.run(tf.summary.merge_all())).value]


@cases.probe
def mistakes(tf):
    slim, rows = tf.contrib.slim, tf.zeros(ROWS)
    return [
        raised(lambda: slim.arg_scope([tf.layers.dense], units=1).__enter__()),
        raised(lambda: slim.arg_scope(slim.conv2d, stride=1).__enter__()),
        raised(lambda: slim.arg_scope({}, stride=1).__enter__()),
        raised(slim.conv2d, rows, 2, 2),
        raised(slim.max_pool2d, tf.zeros(IMAGES), 2, data_format="channels_last"),
        raised(slim.fully_connected, rows, 2.0),
        raised(slim.batch_norm, rows, reuse=True),
        raised(slim.batch_norm, tf.placeholder(tf.float32)),
        raised(slim.group_norm, tf.zeros(IMAGES), 3),
        raised(slim.l2_regularizer, 1),
        raised(slim.l1_regularizer, -1.0),
        raised(slim.variance_scaling_initializer, mode="fan_in"),
        raised(slim.get_variables_to_restore, exclude="logits"),
        raised(slim.optimize_loss, tf.Variable(1.0), None, 0.1, "sgd"),
    ]


@cases.probe
def zero_initializer_spares_a_variable_that_has_a_value(tf):
    variable = tf.Variable([1.0, 2.0])
    clear = tf.contrib.framework.zero_initializer(variable)
    with tf.Session() as sess:
        first = sess.run(clear)
        sess.run(variable.initializer)
        return first, raised(sess.run, clear), sess.run(variable)


@cases.probe(compiled=False)
def a_recomputed_function_is_told_which_pass_it_is(tf):
    @tf.contrib.layers.recompute_grad
    def scaled(x, is_recomputing=True):
        return x * (3.0 if is_recomputing else 2.0)

    with tf.Session() as sess:
        return sess.run(scaled(tf.constant(1.0)))
