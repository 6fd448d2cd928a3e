"""Functions and reversible blocks whose gradients compute the forward pass again."""

from tests.harness import Cases, normal

cases = Cases()
ROWS = normal(4, 3)


def trained(tf, x, y):
    variables = tf.trainable_variables()
    slopes = tf.gradients(tf.reduce_sum(y * y), [x, *variables])
    sess = tf.Session()
    sess.run([v.assign(normal(*v.shape.as_list(), seed=v.name) / 2) for v in variables])
    return [v.name for v in variables], sess.run([y, list(map(tf.convert_to_tensor, slopes))])


@cases.probe
def function_with_variables(tf):
    @tf.contrib.layers.recompute_grad(use_data_dep=True)
    def block(x, scale):
        looked_up = tf.gather(tf.get_variable("table", [5, 3]), [0, 2, 2, 4])
        hidden = tf.layers.dense(x + looked_up, 3, tf.tanh, name="dense")
        return hidden * scale, tf.exp(hidden)

    x = tf.constant(ROWS)
    with tf.variable_scope("model", use_resource=True):
        return trained(tf, x, tf.add(*block(x, tf.sin(x))))


@cases.probe
def core_function(tf):
    x, weights = tf.constant(ROWS), tf.Variable(normal(3, 3), use_resource=True)
    return trained(tf, x, tf.recompute_grad(lambda x: tf.nn.softmax(tf.matmul(x, weights)))(x))


@cases.probe(tolerance=1e-4)
def reversible_block(tf):
    def f(x, side):
        return tf.layers.dense(x * side[0], 3, tf.tanh)

    def g(x):
        return tf.layers.dense(x, 3, tf.nn.softplus)

    x = tf.constant(ROWS)
    return trained(tf, x, tf.subtract(*tf.contrib.layers.rev_block(x, x * x, f, g, 2, [tf.cos(x)])))
