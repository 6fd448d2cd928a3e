"""What the cases of recurrent networks observe: variables, outputs and gradients, with fixed weights."""

import numpy as np

from tests.harness import normal, static_shape

SEQUENCES, LENGTHS = normal(2, 3, 4), np.int32([3, 2])


def fed(tf, value, open_axes=1):
    """A tensor whose value, and whose first sizes, the graph does not know."""
    value = np.asarray(value)
    return tf.placeholder_with_default(value, [None] * open_axes + list(value.shape[open_axes:]))


def _start(tf, sess, variable):
    """The bound of a uniform initializer, the value of a constant one, or None."""
    for op in tf.get_default_graph().get_operations():
        if op.name == f"{variable.op.name}/Initializer/random_uniform/max":
            return np.ravel(sess.run(op.outputs[0]))[0]
    first, second = sess.run(variable.initial_value), sess.run(variable.initial_value)
    return np.unique(first) if np.array_equal(first, second) else None


def fix_weights(sess, variables):
    feeds = {v.initializer.inputs[1]: normal(*v.shape.as_list(), seed=i) / 2 for i, v in enumerate(variables)}
    sess.run([v.initializer for v in variables], feeds)


def observe(tf, outputs, *inputs, grad=True, starts=True):
    """Each gradient is kept as one weighted sum of its elements, so that recordings stay small."""
    outputs, variables = tf.nest.flatten(outputs), tf.global_variables()
    sources = [*inputs, *tf.trainable_variables()] if grad else []
    loss = [tf.sin(x) for x in outputs if x.dtype.is_floating]
    grads = (
        [x if x is None else tf.convert_to_tensor(x) for x in tf.gradients(loss, sources)] if sources else []
    )
    with tf.Session() as sess:
        described = [
            [v.op.name, v.shape.as_list(), _start(tf, sess, v) if starts else None] for v in variables
        ]
        fix_weights(sess, variables)
        values, slopes = sess.run([outputs, [[] if x is None else x for x in grads]])
    sums = np.float32([np.sum(np.ravel(x) * np.cos(np.arange(np.size(x)))) for x in slopes])
    return {
        "variables": described,
        "shapes": [static_shape(x) for x in outputs],
        "values": values,
        "gradients": sums,
    }
