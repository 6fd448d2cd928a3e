import numpy as np

from tests.harness import Cases, normal, raised

cases = Cases()


def _two_runs(name, build, tolerance=None):
    """The second run shows how far the first moved the stream."""

    def probe(tf):
        tf.set_random_seed(5)
        drawn = build(tf)
        with tf.Session() as sess:
            return [sess.run(drawn), sess.run(drawn), tf.get_default_graph().version]

    cases.probe(probe, name, tolerance)


def _in_each_type(tf, function, *types):
    return [getattr(tf.random, function)([3, 3], dtype=getattr(tf, dtype)) for dtype in types]


for _function in ("uniform", "normal", "truncated_normal"):
    _two_runs(_function, lambda tf, f=_function: _in_each_type(tf, f, "float16", "float32", "float64"))

_two_runs(
    "integers",
    lambda tf: [
        tf.random_uniform([5], -3, 1000, tf.int32),
        tf.random_uniform([2], -(2**31), 2**31 - 1, tf.int32),
        tf.random_uniform([3], -(2**62), 2**62 + 5, tf.int64),
    ],
)
_two_runs("scalar_and_empty", lambda tf: [tf.random_normal(()), tf.truncated_normal([0, 2], seed=3)])
_two_runs(
    "end_of_a_long_draw", lambda tf: [tf.truncated_normal([70001])[-6:], tf.random_uniform([70001])[-6:]]
)
_two_runs(
    "shuffle",
    lambda tf: [
        tf.random_shuffle(x) for x in (np.arange(11), normal(4, 2), ["a", "b", "c"], 3, np.zeros((3, 0)))
    ],
)
_two_runs(
    "multinomial",
    lambda tf: [
        tf.multinomial(normal(3, 5), 6),
        tf.random.categorical([[-np.inf, 0.0, np.nan, 1.0, np.inf]], 9, tf.int32),
        tf.multinomial([[-np.inf, -np.inf]], 2),
        tf.multinomial(normal(2, 1, dtype="float64"), 0),
    ],
)
_two_runs(
    "gamma",
    lambda tf: [
        tf.random_gamma([12], [0.3, 1.0, 1.2, 40.0], 2.0, tf.float64),
        tf.random_gamma([2], 0.7, [[1.0], [3.0]]),
        tf.random_gamma([], 2.0, dtype=tf.float16),
    ],
)
_two_runs(
    "poisson",
    lambda tf: [
        tf.random_poisson([0.0, 0.5, 9.0, 10.0, 300.0], [12]),
        tf.random_poisson(np.array([2.0, 25.0]), [7], tf.int64),
        tf.random_poisson([3, 30], [2, 2], tf.float64),
    ],
)


def _gamma_gradient(tf):
    alpha = tf.constant([0.05, 0.8, 1.0, 7.0, 900.0], tf.float64)
    return tf.gradients(tf.random_gamma([4], alpha, dtype=tf.float64, seed=1), alpha)[0]


@cases.probe(tolerance=1e-6)
def gamma_gradient(tf):
    return tf.Session().run(_gamma_gradient(tf))


SEED = np.array([3, -7])
cases.op(
    "stateless",
    lambda tf, seed: [
        tf.random.stateless_uniform([5], seed, 1, 3),
        tf.random.stateless_uniform([5], seed, 1, 30, tf.int64),
        tf.random.stateless_normal([3], seed, dtype=tf.float64),
        tf.random.stateless_truncated_normal([9], seed),
        tf.random.stateless_categorical(normal(2, 4), 3, seed),
        tf.random.stateless_multinomial(normal(1, 4), 3, seed, tf.int32),
    ],
    SEED,
)
cases.op("stateless_int32_seed", lambda tf, seed: tf.random.stateless_normal([3], seed), SEED.astype("int32"))
cases.op("stateless_bad_seed", lambda tf, seed: tf.random.stateless_normal([3], seed), [1, 2, 3])
cases.op("fed_shape", lambda tf, shape: tf.random_uniform(shape, seed=1), np.array([2, 3], "int32"))
cases.op("negative_shape", lambda tf, shape: tf.random_normal(shape), [2, -1])
cases.op("scaled", lambda tf, *given: tf.random_normal([2, 3], *given, seed=2), normal(3), normal(), grad=1)
cases.op("empty_range", lambda tf, high: tf.random_uniform([2], 4, high, tf.int64), 4)
cases.op("multinomial_needs_a_matrix", lambda tf, x: tf.multinomial(x, 2), normal(3))
cases.op("multinomial_needs_classes", lambda tf, x: tf.multinomial(x, 2), normal(3, 0))
cases.op("crop", lambda tf, x: tf.random_crop(x, [2, 3], seed=4), normal(5, 6), grad=1)
cases.op("crop_too_large", lambda tf, x: tf.random_crop(x, [2, 7], seed=4), normal(5, 6))


@cases.probe
def seeds(tf):
    found = []
    for graph_seed in (None, 0, 2**40):
        tf.set_random_seed(graph_seed)
        found += [tf.get_seed(op_seed) for op_seed in (None, 0, -3, 2**31 - 1)]
        tf.no_op()
    return found


@cases.probe
def streams_belong_to_sessions(tf):
    seeded, unseeded = tf.random_uniform([4], seed=1), tf.random_uniform([4])
    first, second = (tf.Session().run([seeded, unseeded]) for _ in range(2))
    return [bool((a == b).all()) for a, b in zip(first, second)]


@cases.probe
def draws_in_a_loop(tf):
    def body(count, total):
        return count + 1, total * 2 + tf.truncated_normal([2], seed=8)

    _, total = tf.while_loop(lambda count, _: count < 3, body, [0, tf.zeros([2])], parallel_iterations=1)
    with tf.Session() as sess:
        return [sess.run(total), sess.run(total)]


@cases.probe
def bad_arguments(tf):
    return [
        raised(tf.random_uniform, [2], dtype=tf.int32),
        raised(tf.random_uniform, [2], dtype=tf.bool),
        raised(tf.random_uniform, [2.0]),
        raised(tf.random_normal, 3),
        raised(tf.random_normal, [None, 2]),
        raised(tf.random_normal, [2], dtype=tf.int32),
    ]


@cases.probe(compiled=False)
def gamma_without_parameters(tf):
    return tf.Session().run(tf.random_gamma([3], tf.ones([2, 0])))
