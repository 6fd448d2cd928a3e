"""`tf.compat.v2` in a graph: its signatures, and its values where they are not version 1's."""

import functools
import glob
import inspect
import tempfile

import numpy as np

from tests.harness import Cases, integers, normal, raised, static_shape, uniform

cases = Cases()
X, IMAGES = normal(2, 3, 4), uniform(1, 7, 5, 2)
# The functions and classes that version 2 has a second form of.
OWN = {
    "": """
        Variable argmax argmin assert_equal assert_greater assert_less assert_rank batch_to_space
        boolean_mask case cond constant constant_initializer convert_to_tensor device expand_dims gather
        gather_nd gradients hessians name_scope norm ones_like pad random_normal_initializer
        random_uniform_initializer reduce_all reduce_any reduce_logsumexp reduce_max reduce_mean reduce_min
        reduce_prod reduce_sum reverse_sequence scalar_mul shape size space_to_batch squeeze transpose tuple
        variable_creator_scope while_loop zeros_like
    """,
    "debugging": """
        assert_all_finite assert_equal assert_greater assert_greater_equal assert_integer assert_less
        assert_less_equal assert_near assert_negative assert_non_negative assert_non_positive
        assert_none_equal assert_positive assert_rank assert_rank_at_least assert_rank_in assert_scalar
        assert_shapes assert_type
    """,
    "feature_column": "categorical_column_with_vocabulary_file make_parse_example_spec",
    "image": """
        crop_and_resize draw_bounding_boxes extract_glimpse resize resize_with_pad
        sample_distorted_bounding_box
    """,
    "initializers": """
        Constant GlorotNormal GlorotUniform Identity Orthogonal RandomNormal RandomUniform TruncatedNormal
        VarianceScaling glorot_normal glorot_uniform he_normal he_uniform lecun_normal lecun_uniform
    """,
    "io": """
        decode_csv decode_raw parse_example parse_single_example serialize_many_sparse serialize_sparse
    """,
    "keras.backend": "name_scope",
    "keras.layers": "BatchNormalization GRU GRUCell LSTM LSTMCell",
    "linalg": "l2_normalize",
    "math": """
        bincount confusion_matrix count_nonzero in_top_k l2_normalize log_softmax softmax
    """,
    "nn": """
        avg_pool2d batch_norm_with_global_normalization conv1d conv2d conv2d_transpose conv3d
        conv3d_transpose convolution crelu depth_to_space depthwise_conv2d dilation2d dropout
        embedding_lookup embedding_lookup_sparse erosion2d fractional_avg_pool fractional_max_pool in_top_k
        l2_normalize log_softmax max_pool_with_argmax moments nce_loss pool safe_embedding_lookup_sparse
        sampled_softmax_loss separable_conv2d sigmoid_cross_entropy_with_logits softmax
        softmax_cross_entropy_with_logits space_to_batch space_to_depth
        sparse_softmax_cross_entropy_with_logits sufficient_statistics weighted_cross_entropy_with_logits
        weighted_moments
    """,
    "random": "poisson set_seed",
    "sparse": "add concat reduce_max reduce_sum segment_mean segment_sqrt_n segment_sum split",
    "strings": "length reduce_join split substr to_hash_bucket to_number",
    "summary": """
        audio create_file_writer create_noop_writer flush histogram image record_if scalar text write
    """,
    "summary.experimental": "get_step set_step summary_scope write_raw_pb",
}


def op(name, build, *inputs, grad=0, tolerance=None):
    cases.op(
        name,
        lambda tf, *x: build(tf.compat.v2, *x),
        *inputs,
        grad=grad,
        same_graph=False,
        tolerance=tolerance,
    )


def probe(function):
    def observe(tf):
        with tf.Session() as sess:
            return function(tf, tf.compat.v2, sess)

    cases.probe(observe, function.__name__, compiled=False)


def parameters(function):
    found = inspect.signature(function.__init__ if inspect.isclass(function) else function).parameters
    return [
        name if x.default is x.empty else f"{name}={getattr(x.default, 'name', x.default)!r}"
        for name, x in found.items()
        if name != "self"
    ]


@probe
def signatures(tf, v2, sess):
    paths = [f"{space}.{name}".lstrip(".") for space, names in OWN.items() for name in names.split()]
    paths.remove("Variable")
    return {path: " ".join(parameters(functools.reduce(getattr, path.split("."), v2))) for path in paths}


@probe
def lacks_what_version_2_dropped(tf, v2, sess):
    names = (
        "Session contrib placeholder log layers logging to_float sparse_add Dimension GraphKeys reduce_sum"
    )
    inner = [(v2.nn, "dynamic_rnn"), (v2.train, "Saver"), (v2.image, "resize_images"), (v2.data, "Iterator")]
    return [hasattr(v2, name) for name in names.split()], [hasattr(*pair) for pair in inner]


@probe
def shares_the_rest(tf, v2, sess):
    pairs = [
        (v2.Tensor, tf.Tensor),
        (v2.where, tf.where_v2),
        (v2.nn.max_pool, tf.nn.max_pool_v2),
        (v2.nn.ctc_loss, tf.nn.ctc_loss_v2),
        (v2.optimizers.Adam, tf.keras.optimizers.Adam),
        (v2.losses.mse, tf.keras.losses.mse),
        (v2.metrics.Mean, tf.keras.metrics.Mean),
        (v2.keras.layers.Dense, tf.keras.layers.Dense),
        (v2.keras.applications.vgg16.VGG16, tf.keras.applications.VGG16),
        (v2.io.gfile.exists, tf.io.gfile.exists),
        (v2.compat.v1.Session, tf.Session),
    ]
    return [first is second for first, second in pairs], v2.__version__, v2.executing_eagerly()


@probe
def arguments_in_their_places(tf, v2, sess):
    x, labels = tf.constant(X), [1, 0, 3]
    return sess.run(
        [
            v2.argmax(x, 1, tf.int32),
            v2.argmin(x, 2, tf.int32),
            [reduce(x, 1, True) for reduce in (v2.reduce_sum, v2.reduce_max, v2.reduce_logsumexp)],
            v2.shape(x, tf.int64),
            v2.size(x, tf.int64),
            v2.convert_to_tensor(1, None, tf.float64),
            v2.transpose(tf.constant([[1j, 2]]), None, True),
            v2.pad([1, 2], [[1, 0]], "CONSTANT", 7),
            v2.gather(x[0], [[1], [0], [3]], None, 1, 1),
            v2.gather_nd(x[0], [[1], [0], [3]], 1),
            v2.boolean_mask(x[0], [True, False, False, True], 1),
            v2.space_to_batch(x[:1], [2], [[1, 0]]),
            v2.batch_to_space(tf.reshape(tf.range(4), [4, 1, 1, 1]), 2, [[0, 0], [0, 0]]),
            v2.math.bincount([1, 1, 3], name="counts"),
            v2.math.confusion_matrix([0, 1], [1, 1], 2, [3, 4]),
            v2.math.count_nonzero([[0, 2, 3]], 1, True),
            v2.math.in_top_k(labels, x[0], 2),
            v2.nn.crelu(x[0], 0),
            list(v2.nn.moments(x, [0, 1], None, True)),
            list(v2.nn.weighted_moments(x, [0, 1], tf.abs(x), True)),
            v2.nn.sparse_softmax_cross_entropy_with_logits(labels, x[0]),
            v2.nn.sigmoid_cross_entropy_with_logits(x[0], x[1]),
            v2.nn.dropout(x[0], 0.25, seed=3),
            v2.random.poisson([3], 4.0, seed=1),
            v2.strings.length("é", "UTF8_CHAR"),
            v2.strings.substr("aéb", 1, 1, "UTF8_CHAR"),
            v2.strings.reduce_join([["a", "b"]], 1, True, "-"),
            v2.strings.split("a b"),
            v2.io.decode_csv(["1,?"], [[0], [9]], ",", True, "?"),
            v2.io.decode_raw("abc", tf.uint8, True, 4),
            v2.tuple([x[0, 0]], [tf.no_op()]),
        ]
    )


@probe
def windows(tf, v2, sess):
    x, kernel = tf.constant(IMAGES[:, :4, :4]), normal(2, 2, 2, 1)
    ones, spread = [1, 1, 1, 1], [1, 2, 2, 1]
    return sess.run(
        [
            v2.nn.conv1d(x[0], kernel[0], 1, "VALID", "NWC", 2),
            v2.nn.conv2d(x, kernel, ones, "VALID", "NHWC", spread),
            v2.nn.conv3d(x[None], kernel[None], [1] * 5, "VALID"),
            v2.nn.conv2d_transpose(x[:, :2, :2, :1], kernel, [1, 4, 4, 2], spread),
            v2.nn.convolution(x, kernel, [2, 2]),
            v2.nn.depthwise_conv2d(x, kernel, ones, "VALID", None, [2, 2]),
            v2.nn.separable_conv2d(x, kernel, kernel[:1, :1], ones, "VALID", None, [2, 2]),
            v2.nn.dilation2d(x, kernel[..., 0], ones, "VALID", "NHWC", spread),
            v2.nn.erosion2d(x, kernel[..., 0], ones, "VALID", "NHWC", spread),
            v2.nn.avg_pool2d(x, 2, 2, "VALID"),
            v2.nn.pool(x, [2, 2], "MAX", [2, 2]),
            list(v2.nn.max_pool_with_argmax(x, spread, spread, "VALID", "NHWC", tf.int64, True)),
            v2.nn.fractional_max_pool(x, [1, 2, 2, 1], seed=3)[0],
            v2.image.extract_glimpse(x, [2, 2], [[1.0, 1.0]], noise="zero"),
        ]
    )


@probe
def shards_hold_runs_of_ids(tf, v2, sess):
    shards = [tf.constant(normal(3, 2)), tf.constant(normal(2, 2))]
    ids = tf.SparseTensor([[0, 0], [0, 1], [1, 0]], np.int64([1, 3, 2]), [2, 2])
    sampled = np.int64([0, 3]), np.float32([[0.5]]), np.float32([0.2, 0.3])
    losses = [
        loss(
            shards, [x[:, 0] for x in shards], tf.constant([[1]]), normal(1, 2), 2, 5, sampled_values=sampled
        )
        for loss in (v2.nn.nce_loss, v2.nn.sampled_softmax_loss)
    ]
    return sess.run(
        [
            v2.nn.embedding_lookup(shards, [1, 3], 0.5),
            v2.nn.embedding_lookup_sparse(shards, ids, None, "sum"),
            v2.nn.safe_embedding_lookup_sparse(shards, ids),
            losses,
        ]
    )


@probe
def sparse_tensors(tf, v2, sess):
    x = tf.SparseTensor([[0, 0], [1, 2]], [1.0, 2.0], [2, 3])
    results = [
        v2.sparse.add(x, x, 3.0),
        v2.sparse.concat(0, [x, tf.sparse.slice(x, [0, 0], [1, 1])], True),
        v2.sparse.split(x, 2, 0)[1],
        v2.sparse.reduce_sum(x, 0, None, True),
    ]
    dense = [v2.sparse.reduce_max(x, 1, True), v2.sparse.segment_sum(X[0], [0, 2], [0, 0], 2)]
    return sess.run([[tf.sparse.to_dense(result) for result in results], dense])


op(
    "labels_get_a_gradient",
    lambda v2, x, y: v2.nn.softmax_cross_entropy_with_logits(x, y),
    X[0],
    X[1],
    grad=1,
)
op(
    "resize_by_centres",
    lambda v2, x: [
        v2.image.resize(v2.reshape(x, IMAGES.shape), [3, 6], method)
        for method in ("bilinear", "nearest", "bicubic", "area")
    ],
    IMAGES,
)
for method in ("bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"):
    op(
        f"resize_antialiased_{method}",
        lambda v2, x, method=method: v2.image.resize(
            v2.reshape(x, IMAGES.shape), [3, 6], method, antialias=True
        ),
        IMAGES,
        grad=method == "lanczos3",
        tolerance=1e-4,
    )
op(
    "scale_and_translate",
    lambda v2, x: [
        v2.raw_ops.ScaleAndTranslate(
            images=x,
            size=[4, 4],
            scale=[0.5, 1.5],
            translation=[1.25, -2.0],
            kernel_type=kind,
            antialias=smooth,
        )
        for kind, smooth in (("box", True), ("lanczos1", False), ("triangle", False))
    ],
    integers(1, 7, 5, 1, dtype="uint8"),
    tolerance=1e-4,
)


@probe
def resizing_keeps_the_aspect(tf, v2, sess):
    image = integers(4, 2, 1, dtype="uint8")
    results = [v2.image.resize(image, [4, 2]), v2.image.resize(image, [2, 2], preserve_aspect_ratio=True)]
    return sess.run([*results, v2.image.resize_with_pad(image, 2, 3)]), raised(
        v2.image.resize, image, [2, 2], 0
    )


@probe
def constants_are_not_filled_out(tf, v2, sess):
    short = raised(v2.constant, [1, 2], shape=[3]), raised(v2.constant_initializer([1, 2]), [3])
    return short, sess.run([v2.constant([1], shape=[3]), v2.constant([1, 2, 3, 4], shape=[2, 2])])


@probe
def control_flow_keeps_lists(tf, v2, sess):
    chosen = v2.cond(tf.constant(True), lambda: [tf.ones([])], lambda: [tf.zeros([])])
    counted = v2.while_loop(lambda i: i < 5, lambda i: [i + 1], [0], None, 10, True, False, 3)
    return sess.run([chosen, counted, v2.while_loop(lambda i: i < 2, lambda i: i + 1, [0])])


@probe
def gradients(tf, v2, sess):
    x, y = tf.constant([1.0, 2.0]), tf.constant(3.0)
    first = v2.gradients(x * y, [x, tf.ones([])], None, "g", False, None, None, "zero")
    return sess.run([first, v2.hessians(tf.reduce_sum(x**3), x)])


@probe
def scopes(tf, v2, sess):
    names = []
    for name in ("a", "a", "", "b/"):
        with v2.name_scope(name) as scope, v2.device("/cpu:0"):
            names.append([scope, tf.no_op().device])
    return names, raised(v2.name_scope, None), raised(v2.device, lambda op: "")


@probe
def assertions(tf, v2, sess):
    x = tf.placeholder_with_default(1.0, [])
    try:
        sess.run(v2.debugging.assert_less(x, 0.0, "too large"))
    except tf.errors.InvalidArgumentError as error:
        said = "too large" in error.message
    passed = v2.debugging.assert_scalar(x), v2.debugging.assert_type(x, tf.float32)
    return said, passed, raised(v2.debugging.assert_rank, x, 1, "no vector")


@probe
def variables_are_resources(tf, v2, sess):
    made = v2.Variable([1.0], False, True, None, "v")
    sess.run(made.initializer)
    kinds = [isinstance(x, v2.Variable) for x in (made, tf.Variable(0.0), made.read_value())]
    return made.name, made.op.type, made.trainable, kinds, sess.run(made.assign_add([2.0]))


@probe
def initializers(tf, v2, sess):
    kinds = "RandomNormal RandomUniform TruncatedNormal VarianceScaling GlorotNormal GlorotUniform Orthogonal"
    made = [getattr(v2.initializers, kind)(seed=2) for kind in f"{kinds} he_normal lecun_uniform".split()]
    made += [v2.initializers.Identity(2.0), v2.ones_initializer(), v2.constant_initializer(3)]
    configs = [v2.initializers.serialize(one) for one in made]
    values = [type(one).from_config(one.get_config())([2, 2]) for one in made]
    typed = v2.random_uniform_initializer(0, 9, 1)([3], tf.int32), v2.zeros_initializer()([1], tf.bool)
    layer = v2.keras.layers.Dense(2, kernel_initializer=made[0])
    result = layer(tf.ones([1, 2], tf.float32))
    sess.run(tf.global_variables_initializer())
    return configs, sess.run([values, typed, result]), raised(made[0], [2], tf.int32)


@probe
def keras_layers(tf, v2, sess):
    x, layers = tf.constant(X), v2.keras.layers
    fixed = {
        f"{kind}_initializer": v2.initializers.RandomNormal(0.0, 1.0, 1) for kind in ("kernel", "recurrent")
    }
    recurrent = [layers.LSTM(2, **fixed), layers.GRU(2, time_major=True, **fixed)]
    recurrent.append(layers.RNN(layers.GRUCell(2, **fixed)))
    results = [layer(x) for layer in recurrent]
    results += [layers.BatchNormalization(trainable=flag)(x[0], training=True) for flag in (False, True)]
    sess.run(tf.global_variables_initializer())
    return sess.run(results), [[static_shape(w) for w in layer.weights] for layer in recurrent]


@probe
def summaries(tf, v2, sess):
    summary, is_due = v2.summary, tf.placeholder(tf.bool, [])
    unwritten = summary.scalar("nowhere", 1.0)
    with tempfile.TemporaryDirectory() as folder:
        writer = summary.create_file_writer(folder)
        with writer.as_default(), tf.name_scope("s"):
            without_step = raised(summary.scalar, "a", 1.0)
            ops = [
                summary.scalar("a", 1, 3, "described"),
                summary.scalar("a", 2.0, 4),
                summary.histogram("spread", [1.0, 2.0, 4.0], 1, 2),
                summary.histogram("single", [1.0], 1),
                summary.histogram("empty", [], 1),
                summary.text("a b:0", "words", 1),
                summary.audio("clip", tf.zeros([1, 2, 1]), 8000, 1),
                summary.image("picture", IMAGES[..., :1], 1),
                summary.write("plain", [1, 2], 2),
            ]
            summary.experimental.set_step(7)
            with summary.record_if(is_due):
                ops.append(summary.scalar("sometimes", 5.0))
            summary.experimental.set_step(None)
        sess.run(writer.init())
        written = [sess.run(one, {is_due: True}) for one in [unwritten, *ops]]
        written.append(sess.run(ops[-1], {is_due: False}))
        sess.run(writer.flush())
        events = list(tf.train.summary_iterator(glob.glob(f"{folder}/*")[0]))
        sess.run(writer.close())
    found = []
    for event in events[1:]:
        (value,) = event.summary.value
        content, about = tf.make_ndarray(value.tensor), value.metadata
        if about.plugin_data.plugin_name == "images":
            content = [content[:2], sess.run(tf.image.decode_png(content[2]))]
        found.append([event.step, value.tag, content, about.SerializeToString()])
    return without_step, written, found


@probe
def plain_sizes(tf, v2, sess):
    tf.enable_v2_tensorshape()
    try:
        x = tf.placeholder(tf.float32, [None, 4, 2])
        y = tf.layers.batch_normalization(tf.layers.flatten(tf.layers.conv1d(x, 3, 2)))
        sizes = [y.shape[0], y.shape[1], *x.shape, tf.TensorShape(None)[1], x.shape.dims[1]]
        return [repr(size) for size in sizes], str(y.shape), repr(x.shape[:1]), repr(tf.TensorShape(None))
    finally:
        tf.disable_v2_tensorshape()
