import numpy as np

from tests.harness import Cases, integers, normal, raised, uniform

cases = Cases()
op = cases.op
KINKS = np.array([[-30, -2, -0.5, 0], [0.5, 6, 7, 100]], "float32")

for name in ("relu", "relu6", "elu", "selu", "leaky_relu", "softplus", "crelu"):
    op(name, lambda tf, x, name=name: getattr(tf.nn, name)(x), KINKS, grad=2)
op("softsign", lambda tf, x: tf.nn.softsign(x), KINKS, grad=1)
op("swish", lambda tf, x: tf.nn.swish(x), KINKS, grad=1)
op("relu_of_integers", lambda tf, x: [tf.nn.relu(x), tf.nn.relu6(x), tf.nn.leaky_relu(x)], [-3, 0, 9])
op("relu_of_nan", lambda tf, x: [tf.nn.relu(x), tf.nn.relu6(x)], np.float32(np.nan))
op("relu_of_nothing", lambda tf, x: tf.nn.relu(x), normal(0, 2), grad=1)
op("steep_leaky_relu", lambda tf, x: tf.nn.leaky_relu(x, np.float64(2), "leak"), normal(4), grad=1)
op("half_activations", lambda tf, x: [tf.nn.selu(x), tf.nn.softplus(x)], normal(4, dtype="float16"), grad=1)
op("double_selu", lambda tf, x: tf.nn.selu(x), normal(4, dtype="float64"), grad=1)

op("softmax", lambda tf, x: tf.nn.softmax(x), normal(2, 1, 3), grad=2)
op("log_softmax", lambda tf, x: tf.nn.log_softmax(x), normal(2, 3), grad=2)
op("softmax_extremes", lambda tf, x: [tf.nn.softmax(x), tf.nn.log_softmax(x)], [1e4, 0, -np.inf])
op("softmax_of_nothing", lambda tf, x: tf.nn.softmax(x), normal(2, 0))
op("softmax_of_scalar", lambda tf, x: tf.nn.softmax(x), normal())
op("softmax_axis", lambda tf, x: tf.nn.softmax(tf.reshape(x, [2, 3, 2]), 0), normal(12), grad=1)
op(
    "softmax_negative_axis",
    lambda tf, x: tf.nn.log_softmax(tf.reshape(x, [2, 3, 1]), dim=-2, name="p"),
    normal(6),
)

op("bias_add", lambda tf, x, b: tf.nn.bias_add(x, b), normal(2, 2, 3), normal(3), grad=2)
op("bias_add_first", lambda tf, x, b: tf.nn.bias_add(x, b, "NCHW"), normal(2, 3, 2, 1), normal(3), grad=2)
op("bias_add_integers", lambda tf, x: tf.nn.bias_add(x, [1, 2]), integers(2, 2))
op("bias_add_no_rows", lambda tf, x, b: tf.nn.bias_add(x, b), normal(0, 3), normal(3), grad=1)
op("bias_add_mismatch", lambda tf, x, b: tf.nn.bias_add(x, b), normal(2, 3), normal(1))
op("bias_add_vector", lambda tf, x, b: tf.nn.bias_add(x, b), normal(3), normal(3))
op("bias_add_v1", lambda tf, x, b: tf.raw_ops.BiasAddV1(value=x, bias=b), normal(2, 3), normal(3), grad=1)
op(
    "affine",
    lambda tf, *xs: [tf.nn.xw_plus_b(*xs), tf.nn.relu_layer(*xs)],
    normal(2, 3),
    normal(3, 2),
    normal(2),
    grad=1,
)

op("dropout", lambda tf, x: tf.nn.dropout(x, 0.6, seed=3), normal(3, 4), grad=1)
op("dropout_fed", lambda tf, x, p: tf.nn.dropout(x, p, seed=3, name="d"), normal(3, 4), np.float32(0.5))
op("dropout_rows", lambda tf, x: tf.nn.dropout(tf.reshape(x, [6, 2]), 0.5, [None, 1], seed=1), normal(12))
op("dropout_keeps_all", lambda tf, x: tf.nn.dropout(x, 1), normal(2))

LOGITS, LABELS = normal(2, 3), uniform(2, 3)
op(
    "cross_entropy",
    lambda tf, x, y: tf.nn.softmax_cross_entropy_with_logits(labels=y, logits=x),
    LOGITS,
    LABELS,
    grad=2,
)
op(
    "cross_entropy_v2",
    lambda tf, x, y: tf.nn.softmax_cross_entropy_with_logits_v2(y, x),
    LOGITS,
    LABELS,
    grad=2,
)
op(
    "cross_entropy_axis",
    lambda tf, x, y: tf.nn.softmax_cross_entropy_with_logits_v2(y, x, 1),
    normal(2, 3, 2),
    uniform(2, 3, 2),
    grad=1,
)
op(
    "cross_entropy_half",
    lambda tf, x, y: tf.nn.softmax_cross_entropy_with_logits_v2(y, x),
    normal(3, dtype="float16"),
    [0, 1, 0],
)
op(
    "cross_entropy_broadcast",
    lambda tf, x, y: tf.raw_ops.SoftmaxCrossEntropyWithLogits(features=x, labels=y),
    LOGITS,
    uniform(1, 3),
)
op(
    "cross_entropy_mismatch",
    lambda tf, x, y: tf.nn.softmax_cross_entropy_with_logits_v2(y, x),
    LOGITS,
    uniform(2, 2),
)


def sparse(tf, logits, labels):
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)


op("sparse", sparse, LOGITS, [2, 0], grad=1)
op("sparse_sequences", sparse, normal(2, 2, 3), integers(2, 2, high=3), grad=1)
op("sparse_masked_class", sparse, [[0, -np.inf, 1]], [0], grad=1)
op("sparse_no_rows", sparse, normal(0, 3), integers(0), grad=1)
op("sparse_label_too_large", sparse, LOGITS, [0, 3])
op("sparse_label_negative", sparse, LOGITS, [-1, 0])
op("sparse_one_hot_labels", sparse, LOGITS, integers(2, 3, high=2))
op("sparse_transposed_labels", sparse, normal(1, 2, 3), integers(2, 1, high=3))

op(
    "sigmoid_cross_entropy",
    lambda tf, x, y: tf.nn.sigmoid_cross_entropy_with_logits(labels=y, logits=x),
    KINKS,
    uniform(2, 4),
    grad=2,
)
op(
    "weighted_cross_entropy",
    lambda tf, x, y: tf.nn.weighted_cross_entropy_with_logits(y, x, 3.0),
    KINKS,
    uniform(2, 4),
    grad=1,
)
op(
    "log_poisson",
    lambda tf, x, y: tf.nn.log_poisson_loss(y, x, True),
    normal(3),
    np.float32([0.5, 1, 4]),
    grad=1,
)
op("l2_loss", lambda tf, x: tf.nn.l2_loss(x), LOGITS, grad=2)
op(
    "average_loss",
    lambda tf, x, w: [
        tf.nn.compute_average_loss(x),
        tf.nn.compute_average_loss(x, w, 8),
        tf.nn.scale_regularization_loss(x),
    ],
    normal(3),
    uniform(3),
    same_graph=False,
)

TIES = np.array([[1, 5, 3, 5, 3], [2, 2, 2, 0, 2]], "float32")
op("top_k", lambda tf, x: tf.nn.top_k(x, 3), TIES, grad=2)
op("top_k_fed", lambda tf, x, k: tf.nn.top_k(x, k), integers(2, 1, 4, dtype="uint8"), np.int32(4))
op("top_k_none", lambda tf, x: tf.nn.top_k(x, 0), TIES, grad=1)
op("top_k_too_many", lambda tf, x: tf.nn.top_k(x, 6), TIES)
op("in_top_k", lambda tf, x, t: [tf.nn.in_top_k(x, t, k) for k in (1, 2, 3)], TIES, [4, 2])
op(
    "in_top_k_undecided",
    lambda tf, x, t: tf.nn.in_top_k(x, t, 2),
    np.float32([[1, np.nan], [1, np.inf], [0, 1], [0, 1]]),
    [0, 1, 2, -1],
)
op("in_top_k_v1", lambda tf, x, t: tf.raw_ops.InTopK(predictions=x, targets=t, k=1), TIES, [3, 3])
op(
    "nth_element",
    lambda tf, x: [tf.raw_ops.NthElement(input=x, n=1, reverse=r) for r in (False, True)],
    TIES,
    grad=1,
)
op("nth_element_beyond", lambda tf, x: tf.raw_ops.NthElement(input=x, n=5), TIES)


@cases.probe
def mistakes(tf):
    x = tf.zeros([2, 3])
    return [
        raised(tf.nn.softmax_cross_entropy_with_logits, x, x),
        raised(tf.nn.sigmoid_cross_entropy_with_logits, labels=x),
        raised(tf.nn.sigmoid_cross_entropy_with_logits, labels=x[0], logits=x),
        raised(tf.nn.softmax, x, 2),
        raised(tf.nn.bias_add, x, x[0], "HWC"),
        raised(tf.nn.dropout, x),
        raised(tf.nn.dropout, x, 0),
        raised(tf.nn.dropout, x, 1.5),
        raised(tf.nn.dropout, x, 0.5, rate=0.5),
        raised(tf.nn.dropout, x, [0.5]),
        raised(tf.nn.dropout, [1, 2], 0.5),
        raised(tf.nn.top_k, x, -1),
    ]


@cases.probe
def top_k_is_named(tf):
    with tf.Session() as sess:
        found = sess.run(tf.nn.top_k([1, 3, 2], 2))
    return [type(found).__name__, found.values, found.indices]
