"""Second forms of functions and classes whose first forms have families of their own."""

import functools
import tempfile

import numpy as np

from tests.cases._variables import run
from tests.harness import Cases, normal

cases = Cases()
probe = functools.partial(cases.probe, compiled=False)
ROWS, IDS = normal(4, 3), np.int64([2, 0, 2, 1])


@probe
def keras_cosine_schedules(tf):
    module = tf.keras.experimental
    schedules = [
        module.CosineDecay(0.5, 10, 0.1),
        module.CosineDecayRestarts(0.5, 3, 2.0, 0.5, 0.1),
        module.LinearCosineDecay(0.5, 10, 1.5, 0.1, 0.01),
        module.NoisyLinearCosineDecay(0.5, 10, initial_variance=0.0),
    ]
    return run(tf, [[schedule(step) for step in (0, 4, 12)] for schedule in schedules])


@probe
def keras_cosine_similarity(tf):
    return run(tf, tf.keras.losses.CosineSimilarity(axis=0)(ROWS, ROWS[::-1] + 1, sample_weight=2.0))


@probe
def keras_pooling_over_masked_steps(tf):
    steps, mask = tf.constant(normal(2, 3, 2)), tf.constant([[True, True, False], [True, False, False]])
    layer = tf.keras.layers.GlobalAveragePooling1D
    return run(tf, [layer()(steps, mask=mask), layer("channels_first")(steps)])


@probe
def averages_of_unsorted_segments(tf):
    return run(tf, [f(ROWS, IDS, 4) for f in (tf.unsorted_segment_mean, tf.unsorted_segment_sqrt_n)])


@probe
def pooling_of_any_rank(tf):
    inputs = [tf.constant(normal(1, *[4] * rank, 1)) for rank in (1, 2, 3)]
    return run(tf, [pool(x, 3, 2, "SAME") for pool in (tf.nn.max_pool_v2, tf.nn.avg_pool_v2) for x in inputs])


@probe
def parts_of_a_crf_score(tf):
    tags, lengths = tf.constant([[0, 2, 1], [1, 1, 0]]), tf.constant([3, 2])
    unary = tf.contrib.crf.crf_unary_score(tags, lengths, tf.constant(normal(2, 3, 3)))
    return run(tf, [unary, tf.contrib.crf.crf_binary_score(tags, lengths, tf.constant(normal(3, 3)))])


@probe
def metrics_of_given_rankings(tf):
    module, ranked = tf.contrib.metrics, tf.constant([[2, 0], [1, 2], [0, 1]], tf.int64)
    labels = tf.constant([[0, 2], [0, 1], [2, 3]], tf.int64)
    metrics = [
        module.streaming_sparse_precision_at_top_k(ranked, labels),
        module.sparse_recall_at_top_k(labels, ranked, class_id=0),
        module.streaming_sparse_average_precision_at_top_k(ranked, labels),
    ]
    return run(tf, module.aggregate_metrics(*metrics)[1])


@probe
def lookup_of_repeated_ids(tf):
    return run(tf, tf.contrib.layers.embedding_lookup_unique(tf.Variable(ROWS), IDS.reshape(2, 2)))


@probe
def gradients_with_multipliers(tf):
    dense, sparse = tf.Variable(ROWS, name="dense"), tf.Variable(ROWS, name="sparse")
    grads = tf.gradients(tf.reduce_sum(dense * tf.gather(sparse, IDS)), [dense, sparse])
    pairs = tf.contrib.training.multiply_gradients(list(zip(grads, [dense, sparse])), {"dense": 2, sparse: 3})
    return run(tf, [tf.convert_to_tensor(grad) for grad, _ in pairs])


@probe
def softplus_and_relaxed_distributions(tf):
    module, point = tf.contrib.distributions, np.log(np.float32([0.2, 0.3, 0.5]))
    normals = module.MultivariateNormalDiagWithSoftplusScale(ROWS[0], ROWS[1])
    relaxed = module.ExpRelaxedOneHotCategorical(0.7, logits=ROWS[2])
    return run(tf, [normals.log_prob(point), normals.stddev(), relaxed.log_prob(point)])


@probe
def operators_made_of_operators(tf):
    first, second = (
        tf.linalg.LinearOperatorFullMatrix(x + 3 * np.eye(3, dtype="f")) for x in (ROWS[:3], ROWS[1:])
    )
    made = [
        tf.linalg.LinearOperatorComposition([first, second]),
        tf.linalg.LinearOperatorAdjoint(first),
        tf.linalg.LinearOperatorInversion(second),
    ]
    return run(tf, [[x.to_dense(), x.solve(ROWS.T), x.determinant()] for x in made])


@probe
def padded_batches_without_the_remainder(tf):
    data = tf.data.Dataset.range(1, 4).map(tf.range)
    batch = data.apply(tf.contrib.data.padded_batch_and_drop_remainder(2, [None]))
    return [batch.output_shapes.as_list(), run(tf, batch.make_one_shot_iterator().get_next())]


@probe
def specs_for_parsing_labelled_examples(tf):
    columns = [tf.feature_column.numeric_column("x", [2])]
    specs = [
        tf.estimator.classifier_parse_example_spec(columns, "y", label_default=3, weight_column="w"),
        tf.estimator.regressor_parse_example_spec(columns, "y", label_dimension=2),
    ]
    return [{key: [x.shape, x.dtype.name, x.default_value] for key, x in spec.items()} for spec in specs]


def canned(tf, make):
    """The variables and scores of an estimator after two steps."""

    def input_fn():
        return {"x": tf.constant(ROWS)}, tf.constant([[1], [0], [1], [1]])

    with tempfile.TemporaryDirectory() as folder:
        estimator = make(tf, [tf.feature_column.numeric_column("x", [3])], folder).train(input_fn, steps=2)
        scores = estimator.evaluate(input_fn, steps=1)
        is_seeded = not any(name.startswith("dnn") for name in estimator.get_variable_names())
        return [estimator.get_variable_names(), scores if is_seeded else sorted(scores)]


ESTIMATORS = {
    "baseline_regressor": lambda tf, columns, folder: tf.estimator.BaselineRegressor(folder),
    "linear_estimator": lambda tf, columns, folder: tf.estimator.LinearEstimator(
        tf.contrib.estimator.regression_head(), columns, folder
    ),
    "dnn_regressor": lambda tf, columns, folder: tf.estimator.DNNRegressor([2], columns, folder),
    "combined_classifier": lambda tf, columns, folder: tf.estimator.DNNLinearCombinedClassifier(
        folder, columns, dnn_feature_columns=columns, dnn_hidden_units=[2]
    ),
}
for name, make in ESTIMATORS.items():
    probe(functools.partial(canned, make=make), name=name)
