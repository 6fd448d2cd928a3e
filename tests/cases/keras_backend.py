import numpy as np

from tests.cases._keras import plain
from tests.harness import Cases, integers, normal, uniform

cases = Cases()
ROWS, STEPS, IMAGE = normal(2, 3), normal(2, 4, 3), normal(1, 4, 4, 2)
CHANCES, TRUTH = uniform(4, 3), np.eye(3, dtype="float32")[[0, 2, 1, 2]]
CLASSES, WEIGHTS = np.array([[0], [2], [1], [2]], "float32"), uniform(4)
FIRST = "channels_first"


def calls(name, build, *arrays):
    """`build(keras, *tensors)` gives a list of tensors, of which the values and gradients are compared."""

    def probe(tf):
        inputs = [tf.placeholder(array.dtype, (None, *array.shape[1:])) for array in arrays]
        outputs = [tf.convert_to_tensor(x) for x in build(tf.keras, *inputs)]
        smooth = [tf.sin(x) for x in outputs if x.dtype is tf.float32]
        gradients = [x for x in tf.gradients(smooth, inputs[0]) if x is not None]
        return tf.keras.backend.function(inputs, outputs + gradients)(list(arrays))

    cases.probe(probe, name, tolerance=1e-4, compiled=False)


def backend(name, build, *arrays):
    calls(name, lambda keras, *inputs: build(keras.backend, *inputs), *arrays)


backend(
    "reductions",
    lambda K, x: (
        [f(x, 1) for f in (K.max, K.min, K.sum, K.prod, K.var, K.std, K.any, K.argmax, K.cumsum)]
        + [K.mean(x > 0), K.all(x, keepdims=True)]
    ),
    ROWS,
)
backend(
    "elementwise",
    lambda K, x: [
        K.sqrt(x),
        K.pow(x, 2),
        K.clip(x, 0.5, 0),
        K.clip(x, -0.5, None),
        K.hard_sigmoid(3 * x),
        K.relu(x, 0.1, 0.8, 0.2),
        K.elu(x, 0.3),
    ],
    ROWS,
)
backend(
    "products",
    lambda K, x: [
        K.dot(x, K.constant(normal(3, 2))),
        K.dot(x, K.constant(normal(2, 3, 2))),
        K.batch_dot(x, x, 2),
        K.batch_dot(x[:, 0], x, (1, 2)),
        K.batch_dot(x[:, 0], x[:, 1], 1),
    ],
    STEPS,
)
backend(
    "arrays",
    lambda K, x: [
        K.repeat_elements(x, 2, 0),
        K.repeat(x, 2),
        K.batch_flatten(K.expand_dims(x)),
        K.tile(x[0], 2),
        K.reverse(x, 1),
        K.concatenate([x, x]),
        K.transpose(x),
        K.arange(-2),
        K.arange(1, 6, 2, "float32"),
    ],
    ROWS,
)
backend(
    "padding",
    lambda K, x: [K.temporal_padding(x[0]), K.spatial_2d_padding(x, ((0, 1), (1, 0)), FIRST)],
    normal(1, 2, 2, 1),
)
backend(
    "convolutions",
    lambda K, x: [
        K.conv2d(x, K.constant(normal(2, 2, 2, 1)), (2, 2), "same"),
        K.conv2d(x, K.constant(normal(2, 2, 4, 1)), data_format=FIRST),
        K.conv1d(x[0], K.constant(normal(2, 2, 1)), padding="causal", dilation_rate=2),
        K.separable_conv2d(x, K.constant(normal(3, 3, 2, 1)), K.constant(normal(1, 1, 2, 1))),
        K.conv2d_transpose(x, K.constant(normal(2, 2, 1, 2)), (1, 5, 5, 1)),
    ],
    IMAGE,
)
backend(
    "pooling",
    lambda K, x: [
        K.pool2d(x, (2, 2), (2, 2)),
        K.pool2d(x, (3, 2), (2, 2), "same", FIRST, "avg"),
        K.pool3d(x[..., None], (2, 2, 2), (2, 2, 2)),
    ],
    IMAGE,
)
backend(
    "normalization",
    lambda K, x: [
        *K.normalize_batch_in_training(x, K.constant([1, 2]), K.constant([0, 1]), [0, 1, 2]),
        *K.normalize_batch_in_training(x[0], None, K.constant([0, 1, 2, 3]), [0, 2]),
        K.bias_add(x, K.constant([1, 2, 3, 4]), FIRST),
    ],
    IMAGE,
)
backend(
    "branches",
    lambda K, x: [
        K.switch(x[:, 0] > 0, x, -x),
        K.switch(x[0, 0] > 0, lambda: x, 2 * x),
        K.in_train_phase(x, 3 * x),
        K.in_test_phase(x, 3 * x, True),
        K.map_fn(K.square, x),
        K.foldl(lambda a, b: a * b, x),
    ],
    ROWS,
)
backend(
    "ctc",
    lambda K, x, y: [
        K.ctc_batch_cost(y, x, [[4], [3]], [[2], [1]]),
        K.ctc_decode(x, [4, 3])[0][0],
        K.ctc_decode(x, [4, 3], False, 4, 2)[0][1],
    ],
    uniform(2, 4, 3),
    integers(2, 2, high=2),
)
calls(
    "activations",
    lambda keras, x: [
        keras.activations.get(name)(x) for name in ["selu", "softplus", "softsign", "exponential", "softmax"]
    ],
    ROWS,
)
calls(
    "constraints",
    lambda keras, x: [
        made(x)
        for made in (
            keras.constraints.MaxNorm(1),
            keras.constraints.NonNeg(),
            keras.constraints.UnitNorm(1),
            keras.constraints.MinMaxNorm(0.8, 1, 0.5),
            keras.regularizers.l1_l2(0.1, 0.2),
        )
    ],
    ROWS,
)
calls(
    "loss_functions",
    lambda keras, x, y: (
        [
            keras.losses.get(name)(y, x)
            for name in [
                "mse",
                "mae",
                "msle",
                "hinge",
                "squared_hinge",
                "categorical_hinge",
                "logcosh",
                "kld",
                "poisson",
                "cosine_proximity",
                "binary_crossentropy",
                "categorical_crossentropy",
            ]
        ]
        + [keras.losses.mape(y + 1, x), keras.losses.hinge(y * 2, x)]
    ),
    CHANCES,
    TRUTH,
)
calls(
    "losses_of_saturated_activations",
    lambda keras, x, y, c: [
        keras.losses.binary_crossentropy(y, keras.activations.sigmoid(x)),
        keras.losses.categorical_crossentropy(y, keras.activations.softmax(x)),
        keras.losses.sparse_categorical_crossentropy(c, keras.activations.softmax(x)),
    ],
    normal(4, 3) * 20,
    TRUTH,
    CLASSES,
)
calls(
    "loss_classes",
    lambda keras, x, y, c, w: [
        keras.losses.Huber(0.5, "none")(y, x),
        keras.losses.Huber()(y, x, w[:, None]),
        keras.losses.MeanSquaredError("sum")(y, x, w),
        keras.losses.BinaryCrossentropy(True, 0.2)(y, x, 2.0),
        keras.losses.CategoricalCrossentropy(label_smoothing=0.1)(y, x, w[:, None]),
        keras.losses.SparseCategoricalCrossentropy()(c, x, w),
    ],
    CHANCES,
    TRUTH,
    CLASSES,
    WEIGHTS,
)
calls(
    "metric_functions",
    lambda keras, x, y, c: [
        keras.metrics.binary_accuracy(y, x),
        keras.metrics.categorical_accuracy(y, x),
        keras.metrics.sparse_categorical_accuracy(c, x),
        keras.metrics.top_k_categorical_accuracy(y, x, 2),
        keras.metrics.sparse_top_k_categorical_accuracy(c, x, 2),
    ],
    CHANCES,
    TRUTH,
    CLASSES,
)


@cases.probe
def variables_and_functions(tf):
    K = tf.keras.backend
    total, x = K.variable([1, 2], name="total"), K.placeholder(ndim=1)
    average = K.zeros([2])
    step = K.function([x, K.learning_phase()], [K.in_train_phase(x * total, x)], [(total, total + x)])
    results = [step([np.ones(2), 1]), step([np.full(2, 2), 0]), K.get_value(total)]
    K.set_value(total, [0, 5])
    np.random.seed(1)
    drawn = [K.random_normal([2]), K.random_binomial([4], 0.5), K.eye(2), total, average]
    return results, K.batch_get_value(drawn), total.name, K.int_shape(x), K.get_uid("a"), K.get_uid("a")


@cases.probe
def moving_average(tf):
    K = tf.keras.backend
    average = K.variable([1, 2], name="average")
    update = K.moving_average_update(average, K.constant([3, 5]), 0.75)
    K.get_session().run(tf.global_variables_initializer())
    K.get_session().run(update)
    return K.get_value(average), [x.name for x in tf.global_variables()]


@cases.probe
def radial_constraint(tf):
    kernels = [tf.constant(normal(size, size, 1, 1)) for size in (3, 4)]
    return [tf.keras.backend.get_value(tf.keras.constraints.RadialConstraint()(x)) for x in kernels]


def metric(name, make, truth=TRUTH, predictions=CHANCES):
    def probe(tf):
        made, get = make(tf.keras.metrics), tf.keras.backend.get_value
        given = [tf.constant(x) for x in (truth, predictions) if x is not None]
        first, second = made(*given), made(*given, sample_weight=tf.constant(WEIGHTS[:, None]))
        tf.keras.backend.batch_set_value([(x, np.zeros(x.shape)) for x in made.variables])
        results = [get(first), get(second)]
        made.reset_states()
        return results, get(made.result()), plain(made.get_config()), [x.name for x in made.variables]

    cases.probe(probe, name, tolerance=1e-4, compiled=name in ("mean", "roc", "mean_iou"))


metric("mean", lambda M: M.Mean(), None)
metric("sum", lambda M: M.Sum(), None)
metric("mean_tensor", lambda M: M.MeanTensor(), None)
metric("accuracy", lambda M: M.Accuracy(), predictions=CHANCES.round())
metric("binary_accuracy", lambda M: M.BinaryAccuracy(threshold=0.3))
metric("sparse_top_k", lambda M: M.SparseTopKCategoricalAccuracy(2), CLASSES)
metric("crossentropy", lambda M: M.CategoricalCrossentropy(from_logits=True))
metric("root_mean_squared_error", lambda M: M.RootMeanSquaredError())
metric("relative_error", lambda M: M.MeanRelativeError(CHANCES + 1))
metric("false_positives", lambda M: M.FalsePositives([0.2, 0.6]))
metric("precision", lambda M: M.Precision())
metric("recall_top_k", lambda M: M.Recall(top_k=2))
metric("roc", lambda M: M.AUC(5))
metric("precision_recall_curve", lambda M: M.AUC(curve="PR", thresholds=[0.6, 0.3]))
metric("majoring", lambda M: M.AUC(4, "PR", "majoring"))
metric("sensitivity", lambda M: M.SensitivityAtSpecificity(0.5, 6))
metric("specificity", lambda M: M.SpecificityAtSensitivity(0.5, 6))
metric("mean_iou", lambda M: M.MeanIoU(3), CLASSES, CLASSES[[0, 1, 1, 2]])


@cases.probe
def data_helpers(tf):
    utils, preprocessing = tf.keras.utils, tf.keras.preprocessing
    pad, texts = preprocessing.sequence.pad_sequences, [[1, 2, 3], [], [4]]
    tokenizer = preprocessing.text.Tokenizer(4, oov_token="?")
    tokenizer.fit_on_texts(["The cat, the hat.", "A cat"])
    images = preprocessing.image.ImageDataGenerator(rotation_range=30, horizontal_flip=True, rescale=0.5)
    return [
        [pad(texts), pad(texts, 2, "float32", "post", "post", -1), pad([[[1, 2]], [[3, 4], [5, 6]]])],
        [
            utils.to_categorical([[1], [0]]),
            utils.to_categorical(2, 4),
            utils.to_categorical([[1, 0]], dtype="int8"),
        ],
        utils.normalize(ROWS * np.float32([[1], [0]])),
        tokenizer.texts_to_sequences(["the hat cat"]),
        images.flow(normal(2, 3, 3, 1), [0, 1], seed=1)[0],
        preprocessing.sequence.TimeseriesGenerator(np.arange(5), np.arange(5), 2)[0],
    ]
