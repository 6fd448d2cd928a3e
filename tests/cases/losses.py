"""tf.losses and tf.contrib.losses."""

import functools

import numpy as np

from tests.harness import Cases, integers, normal, raised, uniform

cases = Cases()
op = functools.partial(cases.op, same_graph=False)
LABELS, OUTPUTS, CLASSES = uniform(3, 4), uniform(3, 4, seed=1), integers(3, high=4)
ROW_WEIGHTS = np.float32([[2], [0], [0.5]])


def family(tf, labels, outputs, weights):
    names = "absolute_difference mean_squared_error hinge_loss log_loss sigmoid_cross_entropy"
    return [getattr(tf.losses, name)(labels, outputs, weights) for name in names.split()] + [
        tf.losses.huber_loss(labels, outputs, weights, delta=0.2),
        tf.losses.cosine_distance(labels, outputs, 1, weights),
        tf.losses.sigmoid_cross_entropy(labels, outputs, weights, label_smoothing=0.1),
    ]


def reductions(tf, losses, weights):
    return [tf.losses.compute_weighted_loss(losses, weights, reduction=r) for r in tf.losses.Reduction.all()]


op("elementwise", family, LABELS, OUTPUTS, ROW_WEIGHTS, grad=1)
op("reductions", reductions, OUTPUTS, ROW_WEIGHTS, grad=1)
op("scalar_weight", reductions, normal(2, 2, dtype="float64"), np.float32(3))
op("no_weight", reductions, OUTPUTS, np.float32(0))
op("empty_batch", reductions, normal(0, 2), np.float32(1))
op("weights_of_wrong_rank", reductions, OUTPUTS, uniform(4))
op("weights_of_wrong_size", reductions, uniform(3, 1), uniform(3, 4))
op("labels_of_wrong_shape", lambda tf, a, b: tf.losses.mean_squared_error(a, b), LABELS, uniform(3, 2))
op(
    "softmax",
    lambda tf, a, b, w: tf.losses.softmax_cross_entropy(a, b, w, 0.1),
    LABELS,
    OUTPUTS,
    ROW_WEIGHTS[:, 0],
    grad=1,
)
for name, classes, weights in [("flat", CLASSES, ROW_WEIGHTS), ("column", CLASSES[:, None], uniform(3))]:
    op(
        f"sparse_softmax_{name}",
        lambda tf, *given: tf.losses.sparse_softmax_cross_entropy(*given),
        classes,
        OUTPUTS,
        weights,
        grad=1,
    )


@cases.probe
def pairwise(tf):
    made = [tf.losses.mean_pairwise_squared_error(LABELS, OUTPUTS, w) for w in (1.0, 0.0, ROW_WEIGHTS)]
    return tf.Session().run(made)


@cases.probe
def names_and_collections(tf):
    made = family(tf, LABELS, OUTPUTS, 1.0)
    tf.losses.mean_squared_error(LABELS, OUTPUTS, loss_collection=None)
    tf.losses.softmax_cross_entropy(LABELS, OUTPUTS, scope="mine")
    nothing = tf.losses.get_regularization_loss()
    tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, tf.constant(100.0))
    totals = [
        tf.losses.get_total_loss(),
        tf.losses.get_total_loss(False),
        tf.losses.get_regularization_loss(),
    ]
    names = [loss.name for loss in tf.losses.get_losses() + totals]
    errors = [
        raised(tf.losses.log_loss, None, OUTPUTS),
        raised(tf.losses.cosine_distance, LABELS, OUTPUTS),
        raised(tf.losses.log_loss, LABELS, OUTPUTS, reduction="mean"),
    ]
    return names, errors, tf.Session().run([nothing, totals, made])


@cases.probe
def contrib(tf):
    old, outputs, labels = tf.contrib.losses, tf.constant(OUTPUTS), tf.constant(LABELS)
    names = "absolute_difference mean_squared_error log_loss sigmoid_cross_entropy softmax_cross_entropy"
    made = [old.hinge_loss(outputs, labels)]
    for weights in (2.0, ROW_WEIGHTS, ROW_WEIGHTS[:, 0]):
        made += [getattr(old, name)(outputs, labels, weights) for name in names.split()]
        made.append(old.sparse_softmax_cross_entropy(outputs, tf.constant(CLASSES), weights))
        made.append(old.cosine_distance(outputs, labels, 1, weights))
    made += [old.mean_pairwise_squared_error(outputs, labels, w) for w in (2.0, ROW_WEIGHTS[:, 0])]
    return [loss.name for loss in old.get_losses()[:7]], tf.Session().run(made + [old.get_total_loss()])


@cases.probe(compiled=False)
def contrib_weights_as_a_column_of_unknown_size(tf):
    weights = tf.placeholder_with_default(np.float32([[1], [2], [4]]), [None, None])
    return tf.Session().run(tf.contrib.losses.sparse_softmax_cross_entropy(normal(3, 2), [0, 1, 1], weights))
