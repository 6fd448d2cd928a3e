"""tf.metrics and tf.contrib.metrics, each over two batches."""

import numpy as np

from tests.harness import Cases, integers, normal, raised, uniform

cases = Cases()
REAL = [(normal(6, 2, seed=s), normal(6, 2, seed=s + 2)) for s in (0, 1)]
CLASSES = [(integers(6, 2, high=3, seed=s), integers(6, 2, high=3, seed=s + 2)) for s in (0, 1)]
SCORES = [
    (integers(6, 2, high=2, seed=s), uniform(6, 2, low=-0.2, high=1.2, seed=s).clip(0, 1)) for s in (0, 1)
]
RANKED = [(integers(6, 3, low=-1, high=6, dtype="int64", seed=s), normal(6, 5, seed=s)) for s in (0, 1)]
ONE_LABEL = [(labels[:, 0].clip(0, 4), scores) for labels, scores in RANKED]
WEIGHTS = np.float32([1, 0, 2, 0.5, 1, 3])
COMPILED = ("accuracy", "mean_iou", "f1_score", "average_precision_at_k")


def observe(tf, build, batches, weights):
    given = [tf.placeholder(tf.as_dtype(x.dtype), x.shape) for x in batches[0]]
    value, update = build(*given, None if weights is None else tf.constant(weights))
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        steps = [sess.run(update, dict(zip(given, batch))) for batch in batches]
        return steps, sess.run(value)


def check(name, batches, *arguments, swapped=False, weights=WEIGHTS, variables=True, **options):
    def probe(tf):
        space = tf.metrics if hasattr(tf.metrics, name) else tf.contrib.metrics

        def build(a, b, weights):
            pair = (b, a) if swapped else (a, b)
            return getattr(space, name)(*pair, *arguments, weights=weights, **options)

        seen = [observe(tf, build, batches, given) for given in (None, weights)]
        kept = [(v.name, v.dtype.name, v.shape.as_list()) for v in tf.get_collection("metric_variables")]
        return seen, kept if variables else None

    cases.probe(probe, "_".join(map(str, [name, *options.values()])), compiled=name in COMPILED)


for name in ["mean_absolute_error", "mean_squared_error", "root_mean_squared_error"]:
    check(name, REAL)
check("mean_relative_error", REAL, np.float32([[0, 2]] * 6))
check("mean_cosine_distance", REAL, 1)
for name in ["accuracy", "precision", "recall", "true_negatives", "false_positives"]:
    check(name, CLASSES)
check("mean_iou", CLASSES, 4, weights=uniform(6, 2))
check("mean_per_class_accuracy", CLASSES, 4, weights=uniform(6, 2))
for name in ["precision", "recall", "true_positives", "false_negatives"]:
    check(f"{name}_at_thresholds", SCORES, [0.0, 0.4, 1.0])
for curve in ["ROC", "PR"]:
    for method in ["trapezoidal", "careful_interpolation", "minoring", "majoring"]:
        check("auc", SCORES, curve=curve, summation_method=method)
check("auc", SCORES, thresholds=[0.7, 0.2])
for rate in [0.0, 0.6, 1.0]:
    check("sensitivity_at_specificity", SCORES, specificity=rate)
    check("specificity_at_sensitivity", SCORES, sensitivity=rate)
for name in ["precision_at_k", "recall_at_k"]:
    check(name, RANKED, k=2)
    check(name, RANKED, k=3, class_id=1)
    check(name, ONE_LABEL, k=1)
check("average_precision_at_k", RANKED, k=3)
check("average_precision_at_k", ONE_LABEL, k=2)
check("recall_at_top_k", [(a.astype("int64"), b) for a, b in CLASSES])
check("streaming_accuracy", CLASSES, swapped=True)
check("streaming_auc", SCORES, swapped=True)
check("streaming_false_positive_rate", CLASSES, swapped=True)
check("streaming_false_negative_rate_at_thresholds", SCORES, [0.5], swapped=True)
check("streaming_recall_at_k", ONE_LABEL, 2, swapped=True)
check("streaming_sparse_recall_at_k", RANKED, 2, swapped=True)
check("streaming_covariance", REAL, variables=False)
check("streaming_pearson_correlation", REAL, variables=False)
check("f1_score", SCORES)
check("cohen_kappa", [(a[:, 0], b[:, 0]) for a, b in CLASSES], 3, variables=False)


@cases.probe
def of_one_argument(tf):
    builders = [
        lambda x, _, weights: tf.metrics.mean(x, weights),
        lambda x, _, weights: tf.metrics.mean_tensor(x, weights),
        lambda x, _, weights: tf.metrics.percentage_below(x, 0.1, weights),
        lambda x, _, weights: tf.contrib.metrics.count(x, weights),
        lambda x, *_: tf.contrib.metrics.streaming_concat(x, axis=1, max_size=3),
    ]
    return [observe(tf, build, REAL, WEIGHTS) for build in builders]


@cases.probe
def sparse_labels(tf):
    labels = tf.SparseTensor([[0, 0], [0, 1], [2, 0], [5, 2]], np.int64([0, 3, 1, 4]), [6, 3])
    builders = [
        lambda _, x, weights: tf.metrics.recall_at_k(labels, x, 2, weights=weights),
        lambda _, x, weights: tf.metrics.precision_at_k(labels, x, 2, weights=weights),
    ]
    return [observe(tf, build, RANKED, WEIGHTS) for build in builders]


@cases.probe
def unknown_ranks(tf):
    labels, predictions, weights = (tf.placeholder(tf.float32) for _ in range(3))
    _, update = tf.metrics.mean_squared_error(labels, predictions, weights)
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        shapes = [[(3,), (3, 1), (3, 1)], [(3, 1), (3,), ()], [(3, 2), (3, 2), (3,)]]
        feeds = [[uniform(*shape, seed=i) for i, shape in enumerate(row)] for row in shapes]
        return [sess.run(update, dict(zip((labels, predictions, weights), feed))) for feed in feeds]


@cases.probe
def names_and_collections(tf):
    with tf.name_scope("eval"):
        made = [tf.metrics.accuracy([1, 2], [1, 3], None, ["values"], ["updates"]) for _ in range(2)]
        made += [tf.metrics.auc([1], tf.constant([0.5]), name="area"), tf.metrics.precision([1], [1])]
    values, updates = tf.contrib.metrics.aggregate_metric_map({"a": made[0]})
    listed = [
        made,
        tf.local_variables(),
        tf.get_collection("values"),
        tf.get_collection("updates"),
        values,
        updates,
    ]
    return [x.name for x in tf.nest.flatten(listed)], len(tf.global_variables())


@cases.probe
def mistakes(tf):
    logits = tf.metrics.auc([1, 0], tf.placeholder_with_default([2.0, -1.0], [2]))[1]
    beyond = tf.metrics.mean_iou(tf.placeholder_with_default([0, 3], [2]), tf.constant([0, 1]), 3)[1]
    with tf.Session() as sess:
        early = raised(sess.run, tf.metrics.mean([1.0])[1])
        sess.run(tf.local_variables_initializer())
        unequal = raised(tf.metrics.accuracy, np.zeros([3]), np.zeros([3, 2]))
        return early, raised(sess.run, logits), raised(sess.run, beyond), unequal


@cases.probe(compiled=False)
def labels_as_a_sparse_value(tf):
    labels = tf.SparseTensorValue(np.int64([[0, 0], [0, 1], [2, 0]]), np.int64([1, 4, 2]), np.int64([3, 2]))
    metrics = (tf.metrics.precision_at_k, tf.metrics.recall_at_k, tf.metrics.average_precision_at_k)
    updates = [metric(labels, tf.constant(normal(3, 5)), 2)[1] for metric in metrics]
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        return sess.run(updates)


@cases.probe(compiled=False)
def concatenation_among_resource_variables(tf):
    with tf.variable_scope("s", use_resource=True):
        joined, update = tf.contrib.metrics.streaming_concat(tf.constant([1, 2]))
    with tf.Session() as sess:
        return [sess.run(x) for x in (tf.local_variables_initializer(), update, update, joined)][1:]
