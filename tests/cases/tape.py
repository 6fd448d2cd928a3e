"""Gradient tapes, modules and the gradient checker."""

from tests.harness import Cases, normal, raised

cases = Cases()
X = normal(2, 3)


def run(tf, fetches):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return [x if x is None else sess.run(x) for x in fetches]


@cases.probe
def follows_only_what_it_watched_and_recorded(tf):
    x, other, weight = tf.constant(X), tf.constant(X), tf.Variable(2.0, use_resource=True)
    before = x * weight
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        middle = tf.sin(x) * weight
        with tape.stop_recording():
            hidden = x * x
        y = middle * before * other + hidden
    found = tape.gradient(y, [x, other, weight, middle]) + [tape.gradient(y * 2, x)]
    zeros = tape.gradient(y, other, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    return run(tf, [*found, zeros]), len(tape.watched_variables())


@cases.probe
def nested(tf):
    x = tf.constant(X)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = x**3
        slope = inner.gradient(y, x)
    return run(tf, [slope, outer.gradient(slope, x)]), raised(inner.gradient, y, x)


@cases.probe
def jacobians(tf):
    x = tf.constant(X)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = tf.tanh(tf.matmul(x, normal(3, 4)))
    return run(tf, [tape.jacobian(y, x), tape.batch_jacobian(y, x)])


@cases.probe
def decorators(tf):
    x = tf.constant(X)
    tf.get_variable_scope().set_use_resource(True)
    y = tf.grad_pass_through(tf.round)(x) * tf.sin(x)
    return run(tf, [y, *tf.gradients(y, x), *tf.vectorized_map(lambda row: (row * 2, tf.reduce_sum(row)), x)])


@cases.probe
def modules(tf):
    class HTTPBlock2D(tf.Module):
        def __init__(self, inner=None):
            super().__init__()
            self.inner = [inner]
            self.build()

        @tf.Module.with_name_scope
        def build(self):
            self.weight, self.counts = tf.Variable(1.0), {"steps": tf.Variable(0, trainable=False, name="n")}

    block = HTTPBlock2D(HTTPBlock2D())
    listed = block.variables, block.trainable_variables, block.submodules
    return [[x.name for x in group] for group in listed], raised(tf.Module, "a b")


@cases.probe(tolerance=1e-5)
def gradient_checker(tf):
    x, start = tf.constant(X, tf.float64), X.astype("float64")
    z = tf.constant([1 + 2j])
    with tf.Session():
        wrong = tf.test.compute_gradient_error([x], [(2, 3)], x * tf.stop_gradient(x), (2, 3), [start])
        return [
            tf.test.compute_gradient(x, (2, 3), tf.reduce_sum(x * x, 0), (3,), start),
            tf.test.compute_gradient(z, (1,), z * z, (1,), start[0, :1] * (1 + 1j)),
            wrong,
        ]
