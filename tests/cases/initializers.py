import numpy as np

from tests.cases._variables import nodes, started
from tests.harness import Cases, raised

cases = Cases()

ROWS = {
    "zeros": ("zeros", {}, [2, 0]),
    "ones": ("ones", {}, []),
    "constant_padded": ("constant", {"value": [1, 2]}, [2, 2]),
    "constant_reshaped": ("constant", {"value": np.arange(4.0)}, [2, 2]),
    "random_uniform": ("random_uniform", {"minval": -1, "maxval": 2}, [3]),
    "random_normal": ("random_normal", {"mean": 1, "stddev": 2, "seed": 4}, [3]),
    "truncated_normal": ("truncated_normal", {"stddev": 0.1}, [3]),
    "uniform_unit_scaling": ("uniform_unit_scaling", {"factor": 2}, [2, 2, 3]),
    "variance_scaling_vector": ("variance_scaling", {"distribution": "normal"}, [3]),
    "variance_scaling_out": (
        "variance_scaling",
        {"mode": "fan_out", "distribution": "untruncated_normal"},
        [2, 3],
    ),
    "glorot_uniform_kernel": ("glorot_uniform", {}, [2, 2, 1, 3]),
    "glorot_normal_scalar": ("glorot_normal", {}, []),
    "he_normal": ("he_normal", {}, [2, 3]),
    "he_uniform": ("he_uniform", {}, [2, 3]),
    "lecun_normal": ("lecun_normal", {}, [2, 3]),
    "lecun_uniform": ("lecun_uniform", {"seed": 1}, [2, 3]),
    "orthogonal_tall": ("orthogonal", {"gain": 2}, [2, 2, 3]),
    "orthogonal_wide": ("orthogonal", {}, [2, 3]),
    "identity_square": ("identity", {"gain": 2}, [2, 2]),
    "identity_wide": ("identity", {}, [2, 3]),
}


def initializer_probe(kind, options, shape):
    def probe(tf):
        tf.set_random_seed(7)
        initializer = getattr(tf.initializers, kind)(**options)
        config = initializer.get_config()
        v = tf.get_variable("v", shape, initializer=type(initializer).from_config(config))
        return [config, nodes(tf), started(tf).run(v)]

    return probe


for name, row in ROWS.items():
    cases.probe(initializer_probe(*row), name)


@cases.probe
def types(tf):
    made = [
        tf.zeros_initializer(tf.int32)([1]),
        tf.ones_initializer()([1], tf.bool),
        tf.constant_initializer("a")([1], tf.string),
        tf.random_uniform_initializer(0, 9, 1, tf.int64)([2]),
        tf.glorot_uniform_initializer(1)(tf.TensorShape([1, 2]), tf.float64),
    ]
    return tf.Session().run(made)


@cases.probe
def bad_arguments(tf):
    return [
        raised(tf.constant_initializer, tf.constant(1)),
        raised(tf.constant_initializer([1, 2, 3]), [2]),
        raised(tf.constant_initializer([1, 2], verify_shape=True), [1, 2]),
        raised(tf.random_normal_initializer, dtype=tf.int32),
        raised(tf.variance_scaling_initializer, scale=0),
        raised(tf.variance_scaling_initializer, mode="in"),
        raised(tf.variance_scaling_initializer, distribution="flat"),
        raised(tf.orthogonal_initializer(), [4]),
        raised(tf.initializers.identity(), [2, 2, 2]),
    ]
