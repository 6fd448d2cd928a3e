"""Keras's recurrent layers."""

import importlib
import json

import numpy as np

from tests.cases._recurrent import SEQUENCES, fed, fix_weights, observe
from tests.harness import Cases, normal, raised

cases = Cases()
MASK = np.array([[False, True, True], [True, True, False]])
ALL = {"return_sequences": True, "return_state": True}


def layer_case(name, make, x=SEQUENCES, masked=False, states=(), training=None):
    def probe(tf):
        layer, given = make(tf.keras.layers, tf), fed(tf, x)
        options = {"mask": fed(tf, MASK)} if masked else {}
        if states:
            options["initial_state"] = [fed(tf, normal(2, size, seed=i)) for i, size in enumerate(states)]
        outputs = layer(given, training=training, **options)
        return [v.name for v in layer.weights], observe(tf, [outputs, layer.losses], given)

    cases.probe(probe, name, tolerance=1e-4, compiled=name == "lstm_masked")


layer_case("simple", lambda layers, tf: layers.SimpleRNN(2, "relu", recurrent_regularizer="l2"))
layer_case("lstm", lambda layers, tf: layers.LSTM(2, activity_regularizer="l1", **ALL), states=(2, 2))
layer_case("lstm_masked", lambda layers, tf: layers.LSTM(2, implementation=2, **ALL), masked=True)
layer_case(
    "lstm_unrolled", lambda layers, tf: layers.LSTM(2, unroll=True, go_backwards=True, **ALL), masked=True
)
layer_case("lstm_dropout_off", lambda layers, tf: layers.LSTM(2, dropout=0.5, recurrent_dropout=0.5))
layer_case("gru", lambda layers, tf: layers.GRU(2, use_bias=False, go_backwards=True), masked=True)
layer_case("gru_reset_after", lambda layers, tf: layers.GRU(2, reset_after=True, time_major=True, **ALL))
layer_case(
    "gru_dropout_off", lambda layers, tf: layers.GRU(2, dropout=0.5, recurrent_dropout=0.5), training=False
)
layer_case("stacked", lambda layers, tf: layers.RNN([layers.GRUCell(2), layers.LSTMCell(3)], **ALL))
layer_case("peepholes", lambda layers, tf: layers.RNN(tf.keras.experimental.PeepholeLSTMCell(2)))
layer_case("tf_cell", lambda layers, tf: layers.RNN(tf.nn.rnn_cell.LSTMCell(2), return_state=True))
layer_case(
    "both_ways", lambda layers, tf: layers.Bidirectional(layers.LSTM(2, **ALL)), masked=True, states=(2,) * 4
)
layer_case("both_ways_last", lambda layers, tf: layers.Bidirectional(layers.GRU(2), "ave"), masked=True)
layer_case(
    "both_ways_apart",
    lambda layers, tf: layers.Bidirectional(
        layers.GRU(2), None, backward_layer=layers.SimpleRNN(3, go_backwards=True)
    ),
)
layer_case("conv", lambda layers, tf: layers.ConvLSTM2D(1, 2, strides=(1, 2), **ALL), normal(1, 2, 3, 4, 2))


@cases.probe(tolerance=1e-4)
def own_cell_with_constants(tf):
    class Cell(tf.keras.layers.AbstractRNNCell):
        state_size = output_size = 2

        def build(self, input_shape):
            self.kernel = self.add_weight("kernel", [4, 2])

        def call(self, inputs, states, constants):
            output = tf.tanh(tf.matmul(inputs, self.kernel) + states[0] * constants[0])
            return output, [output]

    return observe(
        tf, tf.keras.layers.RNN(Cell(), **ALL)(fed(tf, SEQUENCES), constants=[fed(tf, normal(2, 2))])
    )


@cases.probe
def backend_rnn(tf):
    def step(x, states):
        return x * states[1], [states[0] + x]

    given = (step, fed(tf, SEQUENCES), [tf.ones([2, 4])], True, fed(tf, MASK), [tf.constant(2.0)])
    return observe(tf, [tf.keras.backend.rnn(*given, zero_output_for_mask=flag) for flag in (False, True)])


@cases.probe(tolerance=1e-4)
def stateful(tf):
    layer = tf.keras.layers.LSTM(2, stateful=True)
    output = layer(tf.constant(SEQUENCES))
    with tf.Session().as_default() as sess:
        sess.run(tf.global_variables_initializer())
        fix_weights(sess, layer.weights)
        seen = [sess.run([output, layer.updates])[0] for _ in range(2)]
        layer.reset_states([np.ones([2, 2])] * 2)
        seen.append(sess.run(output))
        layer.reset_states()
        return seen, sess.run(output), [x.name for x in layer.states], len(layer.weights)


@cases.probe(tolerance=1e-4, compiled=False)
def encoder_and_decoder(tf):
    layers = tf.keras.layers
    ids, wanted = tf.keras.Input([None]), tf.keras.Input([None, 4])
    _, *states = layers.LSTM(2, return_state=True)(layers.Embedding(5, 3, mask_zero=True)(ids))
    decoded = layers.Bidirectional(layers.GRU(2, return_sequences=True))(wanted, initial_state=states)
    model = tf.keras.Model([ids, wanted], layers.SimpleRNN(1)(decoded))
    twin = tf.keras.models.model_from_json(model.to_json())
    with tf.Session().as_default():
        twin.set_weights([normal(*w.shape.as_list()) for w in twin.weights])
        predicted = twin.predict([np.array([[1, 2, 0], [3, 0, 0]]), SEQUENCES])
    nodes = [
        node for layer in json.loads(twin.to_json())["config"]["layers"] for node in layer["inbound_nodes"]
    ]
    return [[source[:3] for source in node] for node in nodes], predicted


@cases.probe
def configs(tf):
    layers = tf.keras.layers
    made = [layers.SimpleRNN(2), layers.LSTM(2, input_dim=4), layers.Bidirectional(layers.GRU(2))]
    made += [
        layers.RNN([layers.LSTMCell(2)]),
        layers.CuDNNLSTM(2),
        layers.CuDNNGRU(2),
        layers.ConvLSTM2D(1, 2),
    ]
    twins = [layers.deserialize(layers.serialize(layer)) for layer in made]
    shapes = [x.compute_output_shape((None, 3, 4)).as_list() for x in made[:3]]
    return [x.get_config() for x in twins], shapes


def cudnn_case(name, plain, **options):
    """1.15 has no CPU kernel for these layers, but converts their weights for the plain ones."""

    def probe(tf):
        with tf.Graph().as_default():
            layer = getattr(tf.keras.layers, f"CuDNN{plain}")(2)
            layer.build(tf.TensorShape([2, 3, 4]))
            start = tf.Session().run(layer.weights[2].initial_value)
            values = [normal(*w.shape.as_list()) for w in layer.weights]
        if tf.__name__ == "tensorflow":
            layer = getattr(tf.keras.layers, plain)(2, recurrent_activation="sigmoid", **options)
            output = layer(tf.constant(SEQUENCES))
            saving = importlib.import_module("tensorflow.python.keras.saving.hdf5_format")
            values = saving.preprocess_weights_for_loading(layer, values)
        else:
            layer = type(layer)(2)
            output = layer(tf.constant(SEQUENCES))
        with tf.Session().as_default():
            layer.set_weights(values)
            return start, output.eval()

    cases.probe(probe, name, tolerance=1e-4, compiled=False)


cudnn_case("cudnn_lstm", "LSTM")
cudnn_case("cudnn_gru", "GRU", reset_after=True)


@cases.probe
def mistakes(tf):
    layers, x = tf.keras.layers, fed(tf, SEQUENCES)
    return [
        raised(layers.LSTM(2), x[0]),
        raised(layers.LSTM(2, stateful=True), x),
        raised(layers.LSTM(2), x, initial_state=[tf.zeros([2, 2])]),
        raised(layers.GRU(2, unroll=True), fed(tf, SEQUENCES, 2)),
        raised(layers.GRU(2).reset_states),
        raised(layers.RNN, layers.Dense(2)),
        raised(layers.Bidirectional, layers.GRU(2), "max"),
    ]
