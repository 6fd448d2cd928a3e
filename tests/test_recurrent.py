"""Recurrent networks, where TensorFlow on a CPU has no answer to record or its answer is random."""

import numpy as np
import pytest

import stillflow as tf
from stillflow.frameworks.recurrent.cudnn_functions import CudnnLSTM
from tests.cases._recurrent import LENGTHS, SEQUENCES, fix_weights
from tests.harness import normal

rnn, cudnn = tf.contrib.rnn, tf.contrib.cudnn_rnn


def evaluate(fetches):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(fetches)


def compatible_network(make_cell, direction):
    inputs = tf.constant(SEQUENCES)
    cells = [[make_cell(3), make_cell(3)] for _ in range(2)]
    if direction == "bidirectional":
        return rnn.stack_bidirectional_dynamic_rnn(*cells, inputs, dtype=tf.float32, sequence_length=LENGTHS)[
            0
        ]
    return tf.nn.dynamic_rnn(rnn.MultiRNNCell(cells[0]), inputs, LENGTHS, dtype=tf.float32)[0]


@pytest.mark.parametrize(
    ("layer", "make_cell", "direction"),
    [
        (cudnn.CudnnLSTM, cudnn.CudnnCompatibleLSTMCell, "unidirectional"),
        (cudnn.CudnnGRU, cudnn.CudnnCompatibleGRUCell, "bidirectional"),
        (cudnn.CudnnRNNTanh, rnn.BasicRNNCell, "unidirectional"),
    ],
)
def test_cudnn_layers_and_compatible_cells_share_checkpoints(layer, make_cell, direction, tmp_path):
    path = str(tmp_path / "model")
    made = layer(2, 3, direction=direction, name="net")
    outputs, _ = made(tf.constant(SEQUENCES), sequence_lengths=LENGTHS, time_major=False)
    assert [v.op.name for v in tf.trainable_variables()] == ["net/opaque_kernel"]
    with tf.Session() as sess:
        fix_weights(sess, [made.kernel])
        wanted = sess.run(outputs)
        assert sess.run(tf.gradients(outputs, made.kernel)[0]).all()
        tf.train.Saver().save(sess, path)
        sess.run(made.kernel.initializer)
        tf.train.Saver([made.saveable]).restore(sess, path)
        np.testing.assert_allclose(sess.run(outputs), wanted, atol=1e-6)
    with tf.Graph().as_default(), tf.Session() as sess:
        with tf.variable_scope("net"):
            outputs = compatible_network(make_cell, direction)
        tf.train.Saver().restore(sess, path)
        np.testing.assert_allclose(sess.run(outputs), wanted, atol=1e-6)


@pytest.mark.parametrize(("kind", "options"), [("LSTM", {}), ("GRU", {"reset_after": True})])
def test_keras_loads_weights_across_cudnn_and_plain_layers(kind, options, tmp_path):
    def model(layer):
        return tf.keras.Sequential([tf.keras.layers.Bidirectional(layer, input_shape=(3, 4))])

    first, last = (model(getattr(tf.keras.layers, f"CuDNN{kind}")(2)) for _ in range(2))
    plain = model(getattr(tf.keras.layers, kind)(2, recurrent_activation="sigmoid", **options))
    with tf.Session().as_default():
        first.set_weights([normal(*w.shape.as_list()) for w in first.weights])
        for source, target in ((first, plain), (plain, last)):
            source.save_weights(str(tmp_path / "weights.h5"))
            target.load_weights(str(tmp_path / "weights.h5"))
            np.testing.assert_allclose(target.predict(SEQUENCES), first.predict(SEQUENCES), atol=1e-6)


@pytest.mark.parametrize("variational", [False, True])
def test_dropout_masks_change_at_each_step_unless_variational(variational):
    cell = rnn.DropoutWrapper(rnn.GRUCell(200), 1, 0.5, 1, variational, dtype=tf.float32, seed=1)
    dropped = evaluate(tf.nn.dynamic_rnn(cell, SEQUENCES, dtype=tf.float32)[0]) == 0
    assert 0.35 < dropped.mean() < 0.65
    assert np.array_equal(dropped[:, 0], dropped[:, 1]) == variational


def test_state_dropout_spares_the_memory():
    cell = rnn.DropoutWrapper(rnn.MultiRNNCell([rnn.LSTMCell(50)]), state_keep_prob=0.5, seed=1)
    outputs, (state,) = evaluate(tf.nn.dynamic_rnn(cell, SEQUENCES, dtype=tf.float32))
    assert state.c.all() and not state.h.all()
    np.testing.assert_allclose(state.h[state.h != 0], 2 * outputs[:, -1][state.h != 0])


def test_keras_dropout_keeps_its_mask_for_a_whole_sequence():
    inputs = tf.ones([2, 3, 100])
    layer = tf.keras.layers.SimpleRNN(
        1, None, recurrent_initializer="ones", dropout=0.5, return_sequences=True
    )
    for _ in range(2):
        dropped = evaluate(tf.gradients(layer(inputs, training=True), inputs)[0]) == 0
        assert 0.3 < dropped.mean() < 0.7
        assert (dropped == dropped[:, :1]).all()


def test_scheduled_sampling_feeds_the_sampled_embedding():
    table, logits = normal(5, 4), 1e4 * np.eye(5, dtype="float32")[[3, 1]]
    helper = tf.contrib.seq2seq.ScheduledEmbeddingTrainingHelper(SEQUENCES, LENGTHS, table, [1.0, 0.0])
    ids = helper.sample(0, tf.constant(logits), None)
    ids, inputs = evaluate([ids, helper.next_inputs(0, logits, None, ids)[1]])
    assert ids.tolist() == [3, -1]
    np.testing.assert_array_equal(inputs, [table[3], SEQUENCES[1, 1]])


def test_buckets_share_one_cell_that_was_made_outside():
    old, cell, ids = tf.nn.seq2seq, rnn.MultiRNNCell([rnn.GRUCell(2)]), [tf.constant([1, 2])] * 2

    def model(given, wanted):
        return old.embedding_rnn_seq2seq(given, wanted, cell, 3, 3, 2)

    _, losses = old.model_with_buckets(ids, ids, ids, [tf.ones([2])] * 2, [(2, 2), (2, 2)], model)
    first, second = evaluate(losses)
    assert first == second


def test_linear_takes_the_arguments_of_early_versions():
    output = tf.nn.rnn_cell._linear([tf.zeros([1, 2])], 2, True, 1.5, scope="Gates")
    assert [v.op.name for v in tf.global_variables()] == ["Gates/kernel", "Gates/bias"]
    assert evaluate(output).tolist() == [[1.5, 1.5]]


def test_both_block_lstm_layouts_have_the_same_gradients():
    x, w = tf.constant(SEQUENCES), normal(6, 4, 2)
    given = {"seq_len_max": 2, "x": x, "cs_prev": normal(3, 2), "h_prev": normal(3, 2), "b": np.zeros(8, "f")}
    given |= {"wci": normal(2), "wcf": normal(2, seed=1), "wco": normal(2, seed=2), "use_peephole": True}
    old = tf.raw_ops.BlockLSTM(w=w.reshape(6, 8), forget_bias=0, cell_clip=0, **given)[6]
    new = tf.raw_ops.BlockLSTMV2(w=w[:, [0, 2, 1, 3]].reshape(6, 8), **given)[6]
    np.testing.assert_allclose(*evaluate([tf.gradients(y, x) for y in (old, new)]), atol=1e-6)


def test_cudnns_function_computes_an_lstm_from_the_weights_that_it_is_given():
    lstm = CudnnLSTM(1, 3, input_size=2)
    flat = normal(4 * 3 * (2 + 3 + 2))
    weights, biases = lstm.params_to_canonical(flat)
    x, h, c = normal(1, 5, 2), normal(1, 5, 3), normal(1, 5, 3, seed=1)
    results = lstm(x, h, c, lstm.canonical_to_params(weights, biases))
    with tf.Session() as sess:
        (_, new_h, new_c), weights, biases, size = sess.run([results, weights, biases, lstm.params_size()])
    sums = [x @ weights[n].T + h @ weights[n + 4].T + biases[n] + biases[n + 4] for n in range(4)]
    let_in, kept, _, let_out = (1 / (1 + np.exp(-each)) for each in sums)
    np.testing.assert_allclose(new_c, kept * c + let_in * np.tanh(sums[2]), atol=1e-5)
    np.testing.assert_allclose(new_h, let_out * np.tanh(new_c), atol=1e-5)
    assert size == flat.size
