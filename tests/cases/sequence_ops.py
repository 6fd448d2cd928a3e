"""Fused LSTM and GRU ops, CTC, edit distance and the tree of a beam search."""

import numpy as np

from tests.harness import Cases, integers, normal, private_module, raised

cases = Cases()
op = cases.op
STEPS, STATE, LOGITS = normal(3, 2, 2), normal(2, 2), 2 * normal(6, 3, 4)
LSTM = [STATE, normal(2, 2, seed=1), normal(4, 8), *normal(3, 2), normal(8)]
LENGTHS = np.int32([6, 4, 5])


def lstm_cell(**attrs):
    def build(tf, x, c, h, w, wci, wcf, wco, b):
        given = {"x": x, "cs_prev": c, "h_prev": h, "w": w, "wci": wci, "wcf": wcf, "wco": wco, "b": b}
        return tf.raw_ops.LSTMBlockCell(**given, **attrs)

    return build


def block_lstm(op_type, length, **attrs):
    def build(tf, x, c, h, w, wci, wcf, wco, b):
        given = {"x": x, "cs_prev": c, "h_prev": h, "w": w, "wci": wci, "wcf": wcf, "wco": wco, "b": b}
        results = getattr(tf.raw_ops, op_type)(seq_len_max=length, **given, **attrs)
        return results[1], results[6]

    return build


def with_gradients(build, *arrays):
    """A probe, since 1.15 differentiates these ops only once tf.contrib is loaded and shapes are known."""

    def probe(tf):
        assert tf.contrib.rnn
        inputs = [tf.placeholder(x.dtype, x.shape) for x in arrays]
        outputs = build(tf, *inputs)
        grads = tf.gradients([tf.square(x) for x in outputs], inputs)
        return tf.Session().run([list(outputs), grads], dict(zip(inputs, arrays)))

    return probe


def gru_cell(tf, x, h, w_ru, w_c, b_ru, b_c):
    return tf.raw_ops.GRUBlockCell(x=x, h_prev=h, w_ru=w_ru, w_c=w_c, b_ru=b_ru, b_c=b_c)


GRU = [STEPS[0], STATE, normal(4, 4), normal(4, 2), normal(4), normal(2)]
for name, build, arrays in [
    ("lstm_cell", lstm_cell(), [STEPS[0], *LSTM]),
    ("lstm_cell_peepholes", lstm_cell(use_peephole=True, cell_clip=0.5, forget_bias=2), [STEPS[0], *LSTM]),
    ("block_lstm", block_lstm("BlockLSTM", 3, cell_clip=-1), [STEPS, *LSTM]),
    ("block_lstm_short", block_lstm("BlockLSTM", 2, use_peephole=True, cell_clip=0.5), [STEPS, *LSTM]),
    ("gru_cell", gru_cell, GRU),
]:
    cases.probe(with_gradients(build, *arrays), name)
op("lstm_cell_shapes", lstm_cell(), STEPS[0], *LSTM)
op("block_lstm_v2", block_lstm("BlockLSTMV2", 3, use_peephole=True), STEPS, *LSTM)
op("gru_cell_shapes", gru_cell, *GRU)


def sparse(tf, rows, dtype="int32"):
    indices = np.int64([[i, j] for i, row in enumerate(rows) for j in range(len(row))]).reshape(-1, 2)
    values = tf.constant([item for row in rows for item in row], dtype)
    return tf.SparseTensor(indices, values, [len(rows), max(map(len, rows))])


def ctc(rows, **options):
    return lambda tf, x, n: tf.nn.ctc_loss(sparse(tf, rows), x, n, **options)


ROWS = [[0, 1, 1, 2], [2], [1, 1, 3]]
op("ctc", ctc(ROWS), LOGITS, LENGTHS, grad=1)
op(
    "ctc_double",
    ctc(ROWS, time_major=False),
    np.float64(LOGITS).swapaxes(0, 1),
    LENGTHS,
    grad=1,
    tolerance=1e-6,
)
op("ctc_collapsed", ctc(ROWS, preprocess_collapse_repeated=True), LOGITS, LENGTHS, grad=1)
op("ctc_unmerged", ctc(ROWS, ctc_merge_repeated=False), LOGITS, LENGTHS, grad=1)
op("ctc_no_path", ctc([[2], [1, 1, 1], [0]]), LOGITS, LENGTHS, grad=1)
op("ctc_too_long", ctc(ROWS), LOGITS, np.int32([3, 4, 5]))
op("ctc_ignored", ctc(ROWS, ignore_longer_outputs_than_inputs=True), LOGITS, np.int32([3, 0, 5]), grad=1)
op("ctc_no_labels", ctc([[0], [], [1]]), LOGITS, LENGTHS)
op("ctc_blank_label", ctc([[0], [3, 1], [1]]), LOGITS, LENGTHS)
op("ctc_beyond_time", ctc(ROWS), LOGITS, LENGTHS + 1)


def decoded(result):
    return [[x.indices, x.values, x.dense_shape] for x in result[0]], result[1]


for merge in (True, False):
    op(
        f"greedy_merge_{merge}",
        lambda tf, x, n, merge=merge: decoded(tf.nn.ctc_greedy_decoder(x, n, merge)),
        LOGITS,
        LENGTHS,
    )
op("beam", lambda tf, x, n: decoded(tf.nn.ctc_beam_search_decoder(x, n, top_paths=3)), LOGITS, LENGTHS)
op(
    "narrow_beam",
    lambda tf, x, n: decoded(tf.nn.ctc_beam_search_decoder_v2(x, n, 4, 2)),
    normal(20, 3, 5),
    np.int32([20, 1, 12]),
)
op("beam_too_narrow", lambda tf, x, n: decoded(tf.nn.ctc_beam_search_decoder(x, n, 1, 2)), LOGITS, LENGTHS)


@cases.probe(tolerance=1e-4)
def ctc_v2(tf):
    logits = tf.constant(LOGITS)
    losses = [
        tf.nn.ctc_loss_v2([[1, 1, 2], [2, 0, 0], [0, 0, 0]], logits, [3, 1, 0], [6] * 3, blank_index=blank)
        for blank in (None, -1)
    ]
    losses.append(tf.nn.ctc_loss_v2(sparse(tf, [[0, 3], [2], [3, 3]]), logits, None, LENGTHS, blank_index=1))
    return tf.Session().run([losses, tf.gradients(losses, logits)])


@cases.probe
def label_helpers(tf):
    labels = [[3, 4, 4, 3, 1], [1, 1, 2, 0, 2]]
    return tf.Session().run([tf.nn.ctc_unique_labels(labels), tf.nn.collapse_repeated(labels, [5, 3])])


@cases.probe
def edit_distances(tf):
    guesses, truths = [[1], [], [], *integers(4, 7, high=3).tolist()], [[], [1, 2], []]
    truths += integers(3, 5, high=3).tolist()
    distances = [tf.edit_distance(sparse(tf, guesses), sparse(tf, truths), flag) for flag in (True, False)]
    distances.append(tf.edit_distance(sparse(tf, ["kitten"], "string"), sparse(tf, ["sitting"], "string")))
    return [x.shape.as_list() for x in distances], tf.Session().run(distances), raised(tf.edit_distance, 1, 2)


def gather_tree(tf, ids, parents):
    return tf.contrib.seq2seq.gather_tree(ids, parents, [5, 2, 9], 4)


op("gather_tree", gather_tree, integers(5, 3, 2, high=6), integers(5, 3, 2, high=2))
op("gather_tree_bad_parent", gather_tree, integers(5, 3, 2), integers(5, 3, 2, low=-1, high=1))


@cases.probe(tolerance=1e-4)
def ctc_v2_short_and_impossible(tf):
    logits = tf.constant(LOGITS)
    losses = tf.nn.ctc_loss_v2([[1, 1, 2], [2, 3, 0], [3, 3, 3]], logits, [3, 2, 3], [5, 3, 4])
    return tf.Session().run([losses[:2], losses[2], tf.gradients(losses[:2], logits)])


@cases.probe
def states_of_beams_with_unequal_lengths(tf):
    decoder = private_module(tf, "contrib.seq2seq.python.ops.beam_search_decoder")
    given = normal(5, 2, 3, 2), integers(5, 2, 3, high=3), np.int32([[2, 5, 3], [4, 1, 4]])
    return tf.Session().run(decoder.gather_tree_from_array(*map(tf.constant, given)))
