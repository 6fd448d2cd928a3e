"""Decoders, attention and beam search, and the unrolled models of legacy_seq2seq."""

import numpy as np

from tests.cases._recurrent import LENGTHS, SEQUENCES, fed, observe
from tests.harness import Cases, integers, normal, raised, uniform

cases = Cases()
COMPILED = {"luong", "beam_with_attention", "greedy_until_2"}
MEMORY, TABLE, STARTS, END = normal(2, 5, 3), 2 * normal(6, 4), [1, 3], 2


def case(name, build, **options):
    cases.probe(
        lambda tf: observe(tf, build(tf, tf.contrib.seq2seq), **options),
        name,
        tolerance=1e-4,
        compiled=name in COMPILED,
    )


def decode(tf, helper, cell=None, units=6, **options):
    cell, seq2seq = cell or tf.nn.rnn_cell.GRUCell(3), tf.contrib.seq2seq
    start = cell.zero_state(fed(tf, np.int32(2), 0), tf.float32)
    return seq2seq.dynamic_decode(
        seq2seq.BasicDecoder(cell, helper, start, tf.layers.Dense(units)), **options
    )


def forced(tf):
    return fed(tf, SEQUENCES, 2), fed(tf, LENGTHS)


case("training", lambda tf, s: decode(tf, s.TrainingHelper(*forced(tf))))
case(
    "imputed",
    lambda tf, s: decode(tf, s.TrainingHelper(*forced(tf)), impute_finished=True, output_time_major=True),
)
for end in (0, END, 5):
    case(
        f"greedy_until_{end}",
        lambda tf, s, end=end: decode(tf, s.GreedyEmbeddingHelper(TABLE, STARTS, end), maximum_iterations=4),
        grad=False,
    )
case(
    "cold_sampling",
    lambda tf, s: decode(tf, s.SampleEmbeddingHelper(TABLE, STARTS, END, 1e-6), maximum_iterations=3),
    grad=False,
)
case("never_sampled", lambda tf, s: decode(tf, s.ScheduledEmbeddingTrainingHelper(*forced(tf), TABLE, 0.0)))
case(
    "scheduled_outputs",
    lambda tf, s: decode(
        tf,
        s.ScheduledOutputTrainingHelper(*forced(tf), 1.0, auxiliary_inputs=normal(2, 3, 1)),
        units=4,
    ),
)
case(
    "inference",
    lambda tf, s: decode(
        tf,
        s.InferenceHelper(tf.tanh, [6], tf.float32, normal(2, 6), lambda x: x[:, 0] > 0),
        maximum_iterations=3,
    ),
)


def custom(tf, s):
    helper = s.CustomHelper(
        lambda: (tf.constant([False, True]), tf.zeros([2, 6])),
        lambda time, outputs, state: tf.argmin(outputs, 1, output_type=tf.int32),
        lambda time, outputs, state, sample_ids: (tf.fill([2], time > 0), outputs, state),
    )
    return decode(tf, helper)


case("custom", custom)


def attend(kind, wrapper, **options):
    def build(tf, s):
        mechanism = getattr(s, kind)(3, fed(tf, MEMORY, 2), fed(tf, np.int32([5, 3])), **options)
        cell = s.AttentionWrapper(tf.nn.rnn_cell.GRUCell(3), mechanism, alignment_history=True, **wrapper)
        outputs, state, _ = decode(tf, s.TrainingHelper(*forced(tf)), cell, 2)
        return outputs, state._replace(alignment_history=state.alignment_history.stack())

    return build


case("luong", attend("LuongAttention", {"attention_layer_size": 2}, scale=True))
case("bahdanau", attend("BahdanauAttention", {"output_attention": False}, normalize=True))
case("luong_monotonic", attend("LuongMonotonicAttention", {}, score_bias_init=0.5))
case("bahdanau_monotonic", attend("BahdanauMonotonicAttention", {"name": "own"}, mode="hard"), grad=False)


def two_memories(tf, s):
    mechanisms = [s.BahdanauAttention(2, MEMORY), s.LuongAttention(3, SEQUENCES, probability_fn=s.hardmax)]
    cell = s.AttentionWrapper(tf.nn.rnn_cell.LSTMCell(3), mechanisms, [2, 1])
    return cell(tf.constant(normal(2, 4)), cell.zero_state(2, tf.float32))


case("two_memories", two_memories)
case(
    "monotonic_modes",
    lambda tf, s: [
        s.monotonic_attention(uniform(2, 4), uniform(2, 4, seed=1), x)
        for x in ("recursive", "parallel", "hard")
    ],
)


def beam(attention, end, **options):
    def build(tf, s):
        cell = tf.nn.rnn_cell.LSTMCell(3)
        state = s.tile_batch(tf.nn.rnn_cell.LSTMStateTuple(*[fed(tf, normal(2, 3))] * 2), 3)
        if attention:
            memory = s.tile_batch([fed(tf, MEMORY, 2), fed(tf, np.int32([5, 3]))], 3)
            cell = s.AttentionWrapper(cell, s.LuongAttention(3, *memory), alignment_history=True)
            state = cell.zero_state(fed(tf, np.int32(6), 0), tf.float32).clone(cell_state=state)
        starts = fed(tf, np.int32(STARTS))
        decoder = s.BeamSearchDecoder(cell, TABLE, starts, end, state, 3, tf.layers.Dense(6), **options)
        return s.dynamic_decode(decoder, maximum_iterations=5)

    return build


case("beam", beam(False, END), grad=False)
case("beam_other_end", beam(False, 4, length_penalty_weight=0.7), grad=False)
case(
    "beam_with_attention", beam(True, END, length_penalty_weight=1.0, coverage_penalty_weight=0.2), grad=False
)


def sequence_losses(tf, s):
    given = [fed(tf, x) for x in (SEQUENCES, integers(2, 3, high=4), np.float32([[1, 2, 1], [0.5, 0, 0]]))]
    averages = [s.sequence_loss(*given, a, b) for a in (True, False) for b in (True, False)]
    return averages + [s.sequence_loss(*given, False, False, a, b) for a, b in ((1, 1), (1, 0), (0, 1))]


case("sequence_loss", sequence_losses)


@cases.probe
def mistakes(tf):
    s, gru = tf.contrib.seq2seq, tf.nn.rnn_cell.GRUCell(2)
    cell = s.AttentionWrapper(gru, s.LuongAttention(3, MEMORY))
    return [
        raised(cell, tf.zeros([2, 4]), cell.zero_state(2, tf.float32)),
        raised(cell, tf.zeros([2, 4]), tf.zeros([2, 2])),
        raised(cell.zero_state, 3, tf.float32),
        raised(s.BasicDecoder, gru, "helper", None),
        raised(s.GreedyEmbeddingHelper, TABLE, 1, 2),
        raised(s.TrainingHelper, SEQUENCES, 3),
        raised(s.sequence_loss, tf.zeros([2, 3]), tf.zeros([2, 3], tf.int32), tf.ones([2, 3])),
        raised(s.tile_batch, tf.constant(1), 2),
    ]


def legacy(name, build):
    def run(tf, _):
        ids = [fed(tf, column) for column in integers(3, 2, high=5)]
        vectors = tf.unstack(fed(tf, SEQUENCES), axis=1)
        return build(tf, tf.contrib.legacy_seq2seq, tf.nn.rnn_cell.BasicLSTMCell(2), ids, vectors)

    case(f"legacy_{name}", run)


def flag(tf):
    return fed(tf, True, 0)


def projection(tf):
    return tf.get_variable("w", [2, 6]), tf.get_variable("b", [6])


def buckets(tf, old, cell, ids, _):
    def model(given, wanted):
        return old.embedding_rnn_seq2seq(given, wanted, tf.nn.rnn_cell.GRUCell(2), 5, 5, 2)

    weights = [tf.constant([1.0, share]) for share in (1.0, 0.5, 0.0)]
    outputs, losses = old.model_with_buckets(ids, ids, ids[::-1], weights, [(1, 2), (3, 3)], model)
    return losses, old.sequence_loss_by_example(outputs[1], ids, weights, False)


legacy("basic", lambda tf, old, cell, ids, x: old.basic_rnn_seq2seq(x, x, cell))
legacy(
    "tied",
    lambda tf, old, cell, ids, x: old.tied_rnn_seq2seq(x, x, cell, lambda y, i: tf.tile(y, [1, 2]) * i),
)
legacy(
    "embedding",
    lambda tf, old, cell, ids, x: old.embedding_rnn_seq2seq(ids, ids, cell, 5, 6, 3, projection(tf), True),
)
legacy(
    "embedding_tied", lambda tf, old, cell, ids, x: old.embedding_tied_rnn_seq2seq(ids, ids, cell, 5, 3, 4)
)
legacy(
    "attention",
    lambda tf, old, cell, ids, x: old.embedding_attention_seq2seq(
        ids, ids, cell, 5, 6, 3, 2, initial_state_attention=True
    ),
)
legacy(
    "attention_fed",
    lambda tf, old, cell, ids, x: old.embedding_attention_seq2seq(
        ids, ids[:2], cell, 5, 6, 3, feed_previous=flag(tf)
    ),
)
legacy(
    "one_to_many",
    lambda tf, old, cell, ids, x: old.one2many_rnn_seq2seq(
        ids, {"a": ids}, cell, {"a": tf.nn.rnn_cell.LSTMCell(2)}, 5, {"a": 6}, 3
    ),
)
legacy("buckets", buckets)
