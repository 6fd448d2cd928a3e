"""Reductions, scans, ranges, segments and counts."""

import numpy as np

from tests.cases._complex import in_parts
from tests.harness import Cases, integers, normal, uniform

cases = Cases()
X, CUBE, NOTHING = normal(2, 3), normal(2, 3, 2), normal(0, 2)


def reductions(names="sum mean prod max min", **options):
    return lambda tf, *inputs: [
        getattr(tf.math, "reduce_" + name)(*inputs, **options) for name in names.split()
    ]


cases.op("everything", reductions(), X, grad=2)
cases.op("two_axes", reductions(axis=[0, -1]), CUBE, grad=1)
cases.op("keepdims", reductions(axis=1, keep_dims=True), CUBE, grad=1)
cases.op("fed_axes", reductions(), CUBE, np.int32([-1, 1]), grad=1)
cases.op("no_axes", reductions("sum mean max", axis=[]), X, grad=1)
cases.op("scalar", reductions("sum mean max"), normal(), grad=1)
cases.op("empty", reductions(axis=0), NOTHING)
cases.op("empty_gradient", reductions("sum mean", axis=1), NOTHING, grad=1)
cases.op("axis_out_of_range", reductions("sum", axis=2), X)
cases.op("both_spellings", reductions("sum", axis=0, reduction_indices=0), X)
cases.op("integers", reductions(axis=1), np.int32([[-1, -2], [7, 2]]))
cases.op("empty_integers", reductions(), integers(0))
cases.op("half", reductions(axis=1), X.astype("float16"))
cases.op("complex", in_parts(reductions("sum mean prod", axis=1)), X + 1j, grad=1)
cases.op("ties", reductions("max min", axis=1), np.float32([[1, 1, 0], [2, 3, 2]]), grad=1)
cases.op("product_with_zeros", reductions("prod", axis=1), np.float32([[2, 0, 3], [0, 0, 4]]), grad=1)
cases.op("booleans", reductions("all any", axis=0), X > 0)
cases.op("spread", reductions("variance std logsumexp", axis=1), X, grad=2)
cases.op("euclidean", reductions("euclidean_norm", axis=1), X)
cases.op("logsumexp_is_stable", reductions("logsumexp", axis=1), np.float32([[900, 900], [-np.inf] * 2]))
cases.op("python_list", lambda tf, x: [tf.reduce_sum([x, x], 0), tf.reduce_mean([1.0, 2.0])], X)
cases.op("count_nonzero", lambda tf, x: tf.count_nonzero(x, 1, dtype=tf.int32), integers(2, 4, high=2))
cases.op(
    "positions", lambda tf, x: [tf.argmax(x), tf.argmin(x, -1, output_type=tf.int32), tf.arg_max(x, 1)], X
)
cases.op("positions_skip_nan", lambda tf, x: [tf.argmax(x), tf.argmin(x)], np.float32([np.nan, 1, 2, 0]))
cases.op("position_in_nothing", lambda tf, x: tf.argmax(x), NOTHING)
cases.op(
    "order",
    lambda tf, x: [tf.is_non_decreasing(x), tf.is_strictly_increasing(x)],
    np.int32([[1, 2], [2, 3]]),
    same_graph=False,
)


def scans(name):
    flags = [(False, False), (True, False), (False, True), (True, True)]
    return lambda tf, x: [getattr(tf.math, name)(x, -1, *pair) for pair in flags]


cases.op("cumsum", scans("cumsum"), X, grad=1)
cases.op("cumprod", scans("cumprod"), X, grad=2)
cases.op("cumulative_logsumexp", lambda tf, x: tf.math.cumulative_logsumexp(x, 1, reverse=True), X, grad=1)
cases.op("cumsum_of_nothing", lambda tf, x: tf.cumsum(x, exclusive=True), integers(0, 2))
cases.op("cumsum_axis_out_of_range", lambda tf, x: tf.cumsum(x, 2), X)

cases.op(
    "range", lambda tf, n: [tf.range(n), tf.range(n, 0, -2), tf.range(0.5, n), tf.range(n, n)], np.int64(5)
)
cases.op("constant_range", lambda tf: [tf.range(0, 0.3, 0.1), tf.range(3, dtype=tf.float64)])
cases.op("range_drifts", lambda tf: tf.range(0, 1000, 0.1)[-1], tolerance=1e-6)
cases.op("range_goes_nowhere", lambda tf, n: tf.range(n), np.int32(-1))
cases.op("range_without_step", lambda tf: tf.range(0, 1, 0))
cases.op(
    "linspace", lambda tf, x, n: [tf.linspace(x, 2.0, n), tf.lin_space(x, 2.0, 1)], normal(), np.int32(4)
)
cases.op("linspace_of_nothing", lambda tf: tf.linspace(0.0, 1.0, 0))

ROWS = np.float32([[1, 0], [2, 5], [2, 3], [4, -1]])


def segments(prefix, names, *arguments, **options):
    return lambda tf, *inputs: [
        getattr(tf, prefix + name)(*inputs, *arguments, **options) for name in names.split()
    ]


def unsorted(names, count, ranks=(2, 1)):
    """TensorFlow can only differentiate these if it knows the ranks."""

    def build(tf, *inputs):
        for tensor, rank in zip(inputs, ranks):
            tensor.set_shape([None] * rank)
        return segments("unsorted_segment_", names, count)(tf, *inputs)

    return build


cases.op("sorted", segments("segment_", "sum mean max min"), ROWS, np.int32([0, 2, 2, 3]), grad=1)
cases.op("sorted_product", segments("segment_", "prod"), ROWS, np.int64([0, 2, 2, 3]))
cases.op("sorted_integers", segments("segment_", "mean max"), np.int32([-1, -2, 5]), np.int32([1, 1, 2]))
cases.op("sorted_nothing", segments("segment_", "sum max"), NOTHING, integers(0))
cases.op("not_sorted", segments("segment_", "sum"), ROWS, np.int32([1, 0, 1, 1]))
cases.op("too_few_ids", segments("segment_", "sum"), ROWS, np.int32([0, 1]))
cases.op("unsorted", unsorted("sum prod", 4), ROWS, np.int32([2, 2, -1, 0]), grad=1)
cases.op("unsorted_extremes", unsorted("max min", 2), ROWS, np.int32([1, 0, 0, -1]), grad=1)
cases.op("unsorted_empty_segment", unsorted("max min", 2, (1, 1)), integers(2), np.int32([0, 0]))
cases.op("unsorted_matrix_of_ids", unsorted("sum", 3, (3, 2)), CUBE, integers(2, 3, high=3), grad=2)
cases.op("unsorted_out_of_range", unsorted("sum", 2), ROWS, np.int32([0, 1, 2, 0]))
cases.op(
    "unsorted_averages",
    unsorted("mean sqrt_n", 3),
    ROWS,
    np.int32([2, 0, 2, 2]),
    grad=1,
)
cases.op(
    "unsorted_many_rows",
    lambda tf, x: tf.unsorted_segment_sum(tf.tile(x, [9000, 1]), tf.range(36000) % 4 - 1, 3),
    ROWS,
)
PICKED = np.int32([3, 0, 3]), np.int32([0, 2, 2])
cases.op("sparse", segments("sparse_segment_", "sum mean sqrt_n"), ROWS, *PICKED, grad=1)
cases.op(
    "sparse_with_count", segments("sparse_segment_", "sum mean sqrt_n", num_segments=4), ROWS, *PICKED, grad=1
)
cases.op("sparse_out_of_range", segments("sparse_segment_", "sum"), ROWS[:2], *PICKED)

IDS = np.int32([1, 4, 1, 0])
cases.op(
    "bincount", lambda tf, x: [tf.bincount(x), tf.bincount(x, minlength=7), tf.bincount(x, maxlength=2)], IDS
)
cases.op("bincount_weights", lambda tf, x, w: tf.bincount(x, w), IDS, uniform(4))
cases.op("bincount_nothing", lambda tf, x: tf.bincount(x), integers(0))
cases.op("bincount_negative", lambda tf, x: tf.bincount(x), IDS - 1)
cases.op("histogram", lambda tf, x: tf.histogram_fixed_width(x, [-1.0, 1.0], 4), CUBE)
cases.op("histogram_backwards", lambda tf, x: tf.histogram_fixed_width(x, [1, 0], 4), IDS)
cases.op(
    "histogram_bins", lambda tf, x: tf.histogram_fixed_width_bins(x, [-1.0, 1.0], 4), X, same_graph=False
)


def confusion(**options):
    return lambda tf, *inputs: tf.confusion_matrix(*(tf.reshape(x, [-1]) for x in inputs), **options)


cases.op("confusion", confusion(), IDS, np.int64([1, 2, 1, 0]), same_graph=False)
cases.op(
    "confusion_weights",
    confusion(num_classes=6, weights=uniform(4), dtype="float32"),
    IDS,
    IDS,
    same_graph=False,
)
cases.op("confusion_too_few_classes", confusion(num_classes=3), IDS, IDS, same_graph=False)
cases.op("confusion_negative", confusion(), IDS, IDS - 1, same_graph=False)


@cases.probe
def norms_with_nothing_to_combine(tf):
    norm = tf.math.reduce_euclidean_norm
    return tf.Session().run([norm(X, []), norm(X[:1], 0), norm(-2.0), norm(X, 0)])


@cases.probe
def type_of_histogram_bins(tf):
    return tf.Session().run(tf.histogram_fixed_width_bins(X, [-1.0, 1.0], 4, tf.int64))


@cases.probe(compiled=False)
def sum_of_several_tensors(tf):
    lists = [[tf.constant(x) for x in arrays] for arrays in ([X, X], [X, CUBE])]
    return tf.Session().run([tf.contrib.framework.reduce_sum_n(tensors) for tensors in lists])
