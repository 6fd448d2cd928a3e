"""Checks of values, ranks, shapes and types: whether they fail, and whether while building or running."""

from tests.harness import Cases, normal, raised

cases = Cases()


def outcomes(name, *checks):
    """Each check is given a constant, a placeholder of known rank and one of unknown rank."""

    @cases.probe(name=name)
    def observe(tf):
        value, found = abs(normal(1, 2)), []
        inputs = [tf.constant(value), tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.float32)]
        with tf.Session() as sess:
            for check, x in ((check, x) for check in checks for x in inputs):
                error = raised(check, tf, x)
                if error:
                    found.append("building: " + error)
                else:
                    found.append(raised(sess.run, check(tf, x), dict.fromkeys(inputs[1:], value)))
        return found


def both_ways(kind):
    return lambda tf, x: getattr(tf, kind)(x, x, message="m"), lambda tf, x: getattr(tf, kind)(x, 9.0)


for kind in ("equal", "none_equal", "less", "less_equal", "greater", "greater_equal", "near"):
    outcomes(kind, *both_ways("assert_" + kind))
outcomes("positive", lambda tf, x: tf.assert_positive(x), lambda tf, x: tf.assert_non_positive(x, [x], 1))
outcomes("negative", lambda tf, x: tf.assert_negative(x), lambda tf, x: tf.assert_non_negative(x))
outcomes("rank", *(lambda tf, x, rank=rank: tf.assert_rank(x, rank) for rank in (1, 2, [2], 2.0)))
outcomes("rank_at_least", *(lambda tf, x, rank=rank: tf.assert_rank_at_least(x, rank) for rank in (1, 2, 3)))
outcomes("rank_in", lambda tf, x: tf.assert_rank_in(x, [1, 2]), lambda tf, x: tf.assert_rank_in(x, (0, 3)))
outcomes("types", lambda tf, x: tf.assert_integer(x), lambda tf, x: tf.assert_type(x, tf.float32))
outcomes("scalar", lambda tf, x: tf.assert_scalar(x), lambda tf, x: tf.assert_scalar(1))
outcomes(
    "shapes",
    *(
        lambda tf, x, labels=labels: tf.debugging.assert_shapes([(x, labels), (tf.constant([1, 2]), "M")])
        for labels in ("NM", "MN", ("N", 3), ("N",), (..., "M"), (None, "."), "NN")
    ),
)


@cases.probe
def plain_checks(tf):
    x, count = tf.constant(1.0, tf.float64), tf.constant(1)
    return [
        [tf.assert_same_float_dtype([x, None]).name, tf.assert_same_float_dtype().name],
        [raised(tf.assert_same_float_dtype, tensors) for tensors in ([x, count], [count])],
        [raised(tf.assert_proper_iterable, values) for values in (x, 3, "ab", [x])],
        [tf.is_numeric_tensor(value) for value in (x, 1, tf.constant(True))],
    ]
