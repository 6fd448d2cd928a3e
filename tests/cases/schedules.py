import numpy as np

from tests.harness import Cases, raised

cases = Cases()

SCHEDULES = {
    "exponential": lambda train, step: train.exponential_decay(0.1, step, 10, 0.5),
    "staircase": lambda train, step: train.exponential_decay(np.float64(0.1), step, 10, 0.5, True, "rate"),
    "natural_exp": lambda train, step: train.natural_exp_decay(0.1, step, 10, 0.5, True),
    "inverse_time": lambda train, step: train.inverse_time_decay(0.1, step, 10, 0.5),
    "polynomial": lambda train, step: train.polynomial_decay(0.1, step, 10, 0.01, 2.0),
    "polynomial_cycle": lambda train, step: train.polynomial_decay(0.1, step, 10, cycle=True),
    "cosine": lambda train, step: train.cosine_decay(0.1, step, 10, 0.2),
    "growing_restarts": lambda train, step: train.cosine_decay_restarts(0.1, step, 4, 2.0, 0.8, 0.1),
    "equal_restarts": lambda train, step: train.cosine_decay_restarts(0.1, step, 4, 1.0, 0.8),
    "linear_cosine": lambda train, step: train.linear_cosine_decay(0.1, step, 10, 1.5, 0.2),
    "noisy": lambda train, step: train.noisy_linear_cosine_decay(0.1, step, 10),
    "piecewise": lambda train, step: train.piecewise_constant(step, [3, 10, 11], [1.0, 0.5, 0.2, 0.1]),
}


def _rates(tf, make):
    tf.set_random_seed(1)
    step = tf.placeholder(tf.int64, [])
    rate = make(tf.train, step)
    with tf.Session() as sess:
        rates = np.array([sess.run(rate, {step: value}) for value in (0, 3, 5, 10, 11, 27)])
    # 1.15 wraps the check of a `case` in a branch of its own, which only adds nodes.
    count = None if "case" in rate.name else tf.get_default_graph().version
    return rate.name, count, rates


for _name, _make in SCHEDULES.items():
    cases.probe(lambda tf, make=_make: _rates(tf, make), _name)


@cases.probe
def mistakes(tf):
    return [
        raised(tf.train.exponential_decay, 0.1, None, 10, 0.5),
        raised(tf.train.exponential_decay, 1, 1, 10, 0.5),
        raised(tf.train.piecewise_constant, 1, [1], [1.0]),
        raised(tf.train.piecewise_constant, 1.0, [1], [1.0, 2.0]),
        raised(tf.train.piecewise_constant, 1, [1], [1.0, 2]),
    ]
