"""tf.contrib.losses.metric_learning."""

import numpy as np

from tests.harness import Cases, normal

cases = Cases()
LABELS, ROWS, OTHERS = np.int32([0, 1, 0, 2, 1, 0]), normal(6, 3), normal(6, 3, seed=1)
CLASSES = np.float32([[1, 0, 0], [1, 1, 0], [0, 1, 1], [0, 0, 1], [1, 1, 1], [0, 1, 0]])


def _sparse_rows(tf):
    places = [np.argwhere(row[None]) for row in CLASSES]
    return [tf.SparseTensor(at, np.ones(len(at), "float32"), [1, 3]) for at in places]


@cases.probe(compiled=False, tolerance=1e-4)
def losses_and_gradients(tf):
    learning, labels = tf.contrib.losses.metric_learning, tf.constant(LABELS)
    rows, others = tf.constant(ROWS), tf.constant(OTHERS)
    losses = [
        learning.contrastive_loss(labels % 2, rows, others, 3.0),
        learning.triplet_semihard_loss(labels, rows, 2.0),
        learning.lifted_struct_loss(labels, rows),
        learning.lifted_struct_loss(labels, rows * 4, 0.5),
        learning.npairs_loss(labels, rows, others, 0.1),
        learning.npairs_loss_multilabel(_sparse_rows(tf), rows, others),
    ]
    return tf.Session().run([losses, [tf.gradients(loss, rows)[0] for loss in losses]])


@cases.probe(compiled=False, tolerance=1e-4)
def triplets_of_one_class(tf):
    loss = tf.contrib.losses.metric_learning.triplet_semihard_loss(tf.zeros(6, tf.int32), tf.constant(ROWS))
    return tf.Session().run(loss)
