"""Running cells over time, and conditional random fields."""

import numpy as np

from tests.cases._recurrent import LENGTHS, SEQUENCES, fed, observe
from tests.harness import Cases, integers, normal, raised

cases = Cases()
COMPILED = {"dynamic_lengths", "dynamic_all_short", "fused_reversed", "raw", "crf"}


def loop_case(name, run, open_axes=1):
    def probe(tf):
        x = fed(tf, SEQUENCES, open_axes)
        return observe(tf, run(tf, tf.contrib.rnn, x, fed(tf, LENGTHS)), x, starts=False)

    cases.probe(probe, name, tolerance=1e-4, compiled=name in COMPILED)


def steps(tf, x):
    return tf.unstack(x, axis=1)


def by_time(tf, x):
    return tf.transpose(x, [1, 0, 2])


def pair(rnn):
    return rnn.GRUCell(2), rnn.LSTMCell(3)


def stacks(rnn):
    return [[rnn.BasicRNNCell(size) for size in (2, 3)] for _ in range(2)]


F32 = {"dtype": "float32"}
for name, run in {
    "static": lambda tf, rnn, x, n: rnn.static_rnn(rnn.LSTMCell(2), steps(tf, x), sequence_length=n, **F32),
    "static_both_ways": lambda tf, rnn, x, n: rnn.static_bidirectional_rnn(
        *pair(rnn), steps(tf, x), sequence_length=n, **F32
    ),
    "static_stack": lambda tf, rnn, x, n: rnn.stack_bidirectional_rnn(*stacks(rnn), steps(tf, x), **F32),
    "adaptor": lambda tf, rnn, x, n: rnn.FusedRNNCellAdaptor(rnn.GRUCell(2))(by_time(tf, x), **F32),
    "keras_cell": lambda tf, rnn, x, n: tf.nn.dynamic_rnn(tf.keras.layers.GRUCell(2), x, n, **F32),
}.items():
    loop_case(name, run)

for name, run in {
    "dynamic": lambda tf, rnn, x, n: tf.nn.dynamic_rnn(rnn.BasicLSTMCell(2), x, **F32),
    "dynamic_lengths": lambda tf, rnn, x, n: tf.nn.dynamic_rnn(rnn.MultiRNNCell(pair(rnn)), x, n, **F32),
    "dynamic_all_short": lambda tf, rnn, x, n: tf.nn.dynamic_rnn(rnn.GRUCell(4), x, n - 2, x[:, 0]),
    "dynamic_time_major": lambda tf, rnn, x, n: tf.nn.dynamic_rnn(
        rnn.LSTMBlockCell(2), by_time(tf, x), n, time_major=True, **F32
    ),
    "both_ways": lambda tf, rnn, x, n: tf.nn.bidirectional_dynamic_rnn(*pair(rnn), x, n, **F32),
    "stack": lambda tf, rnn, x, n: rnn.stack_bidirectional_dynamic_rnn(*stacks(rnn), x, **F32),
    "fused_reversed": lambda tf, rnn, x, n: rnn.TimeReversedFusedRNN(rnn.LSTMBlockFusedCell(2))(
        by_time(tf, x), sequence_length=n, dtype=tf.float32
    ),
}.items():
    loop_case(name, run, open_axes=2)


def raw_loop(tf, rnn, x, lengths):
    cell = rnn.LSTMCell(2)

    def loop_fn(time, output, state, total):
        if output is None:
            return time >= lengths, x[:, 0], cell.zero_state(tf.shape(x)[0], tf.float32), None, 0.0
        return time >= lengths, x[:, time % 3], state, output, total + tf.reduce_sum(output)

    emitted, state, total = tf.nn.raw_rnn(cell, loop_fn)
    return emitted.stack(), state, total


loop_case("raw", raw_loop)


@cases.probe
def state_saving(tf):
    kept = {name: tf.Variable(np.ones([2, 2], "float32"), False, name=name) for name in "ch"}

    class Saver:
        def state(self, name):
            return kept[name] + 0

        def save_state(self, name, value):
            return kept[name].assign(value)

    cell = tf.nn.rnn_cell.LSTMCell(2, initializer=tf.constant_initializer(0.3))
    outputs, _ = tf.nn.static_state_saving_rnn(cell, steps(tf, SEQUENCES), Saver(), ("c", "h"))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(outputs[-1]), sess.run(kept)


@cases.probe
def names_that_programs_fetch(tf):
    x, rnn = fed(tf, SEQUENCES), tf.nn.rnn_cell
    first = tf.nn.dynamic_rnn(rnn.LSTMCell(2), x, **F32)
    second = tf.nn.bidirectional_dynamic_rnn(*pair(rnn), x, LENGTHS, **F32)
    return [tensor.name for tensor in tf.nest.flatten([first, second])]


@cases.probe
def mistakes(tf):
    def cell():
        return tf.nn.rnn_cell.GRUCell(2)

    x = tf.constant(SEQUENCES)
    tf.nn.dynamic_rnn(cell(), x, **F32)
    return [
        raised(tf.nn.dynamic_rnn, cell(), x, **F32),
        raised(tf.nn.dynamic_rnn, cell(), x, scope="a"),
        raised(tf.nn.dynamic_rnn, cell(), x[0], scope="b", **F32),
        raised(tf.nn.dynamic_rnn, cell(), fed(tf, SEQUENCES, 3), scope="c", **F32),
        raised(tf.nn.dynamic_rnn, cell(), x, [[1, 2]], scope="d", **F32),
        raised(tf.nn.dynamic_rnn, [cell()], x, scope="e", **F32),
        raised(tf.nn.static_rnn, cell(), x, scope="f", **F32),
        raised(tf.nn.static_rnn, cell(), [], scope="g", **F32),
    ]


def crf_case(name, potentials, lengths):
    def probe(tf):
        crf, x, n = tf.contrib.crf, fed(tf, potentials, 2), fed(tf, np.int64(lengths))
        tags = integers(*potentials.shape[:2], high=3)
        likelihood, transitions = crf.crf_log_likelihood(x, fed(tf, tags, 2), n)
        allowed = integers(*potentials.shape, high=3) >= np.arange(3)
        several = tf.stop_gradient(crf.crf_multitag_sequence_score(x, allowed, n, transitions))
        return observe(tf, [likelihood, several, crf.crf_decode(x, transitions, tf.to_int32(n))], x)

    cases.probe(probe, name, tolerance=1e-4, compiled=name in COMPILED)


crf_case("crf", normal(4, 5, 3), [5, 3, 1, 0])
crf_case("crf_one_step", normal(2, 1, 3), [1, 1])
crf_case("crf_one_step_unused", normal(2, 1, 3), [1, 0])


@cases.probe
def viterbi(tf):
    tags, score = tf.contrib.crf.viterbi_decode(normal(6, 3), normal(3, 3))
    return [int(tag) for tag in tags], score
