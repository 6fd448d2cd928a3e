"""Private numerical functions that TensorFlow Probability and tensor2tensor call."""

import numpy as np

from tests.harness import Cases, normal, private_module, raised, static_shape

cases = Cases()


@cases.probe(compiled=False)
def jacobians(tf):
    module, x = private_module(tf, "python.ops.parallel_for.gradients"), tf.constant(normal(2, 3))
    y = tf.tanh(tf.matmul(x, normal(3, 2)))
    found = [module.jacobian(y, {"x": x})["x"], module.batch_jacobian(y, x, use_pfor=False)]
    return tf.Session().run(found), [static_shape(one) for one in found], module.jacobian(y, tf.ones([]))


@cases.probe(compiled=False)
def rows_updated(tf):
    module, x = private_module(tf, "python.ops.inplace_ops"), normal(3, 2)
    results = [
        module.alias_inplace_update(tf.constant(x) * 2, 1, [5.0, 6.0]),
        module.inplace_add(x, [2, 0], x[:2]),
        module.inplace_sub(x, None, x * 3),
        module.empty([2], tf.int32, init=True),
    ]
    return [tf.Session().run(one) for one in results]


@cases.probe(compiled=False)
def settled_convolution(tf):
    x, kernel = tf.constant(normal(1, 5, 2)), tf.constant(normal(2, 2, 1))
    convolve = private_module(tf, "python.ops.nn_ops").Convolution(x.shape, kernel.shape, "SAME", None, [2])
    return tf.Session().run(convolve(x, kernel))


@cases.probe(compiled=False)
def normal_between_bounds(tf):
    """The two draw in different ways, so the moments are compared, to a tenth."""
    draw, run = private_module(tf, "python.ops.random_ops").parameterized_truncated_normal, tf.Session().run
    low, high = [-1.0, 40.0, -np.inf, 0.2], [2.0, np.inf, -30.0, 0.3]
    drawn = draw([4, 2, 10000], [0.0, 0.0, 0.0, 1.0], 1.0, low, high, seed=1)
    values = run(drawn).reshape(4, -1)
    inside = (values.min(1) >= low).all() and (values.max(1) <= high).all()
    moments = np.round([values.mean(1), values.std(1)], 1) + 0.0
    return static_shape(drawn), bool(inside), moments, raised(run, draw([2, 1], minvals=3.0))
