"""Two steps of `tf.contrib.grid_rnn`'s cells."""

from tests.cases._recurrent import observe
from tests.harness import Cases, normal

cases = Cases()
FLAT = {"state_is_tuple": False, "output_is_tuple": False}


def grid_case(name, make):
    def probe(tf):
        cell, inputs = make(tf.contrib.grid_rnn, tf.nn.rnn_cell), tf.constant(normal(2, 4))
        outputs, state = tf.nn.static_rnn(cell, [inputs, inputs], dtype=tf.float32)
        sizes = [tf.nest.flatten(cell.state_size), tf.nest.flatten(cell.output_size)]
        return sizes, type(outputs[-1]).__name__, observe(tf, [outputs[-1], state], inputs)

    cases.probe(probe, name, tolerance=1e-4, compiled=False)


for name, make in {
    "rnn_1": lambda grid, rnn: grid.Grid1BasicRNNCell(2),
    "rnn_2": lambda grid, rnn: grid.Grid2BasicRNNCell(2, True),
    "gru_2": lambda grid, rnn: grid.Grid2GRUCell(2),
    "basic_lstm_1": lambda grid, rnn: grid.Grid1BasicLSTMCell(2, 0.5),
    "basic_lstm_2": lambda grid, rnn: grid.Grid2BasicLSTMCell(2, forget_bias=0.5, **FLAT),
    "lstm_1": lambda grid, rnn: grid.Grid1LSTMCell(2, True, 0.5),
    "lstm_2": lambda grid, rnn: grid.Grid2LSTMCell(2, True, None, True, 0.5),
    "lstm_3": lambda grid, rnn: grid.Grid3LSTMCell(2, use_peepholes=True, forget_bias=0.5),
    "own_layout": lambda grid, rnn: grid.GridRNNCell(2, 3, [2, 0], [2, 1], [2, 0]),
    "no_priority": lambda grid, rnn: grid.GridRNNCell(2, 2, 1, [0, 1]),
    "joined_output": lambda grid, rnn: grid.GridRNNCell(2, 2, 0, [0, 1], 0, output_is_tuple=False),
    "one_cell_twice": lambda grid, rnn: rnn.MultiRNNCell([grid.Grid2LSTMCell(2, **FLAT)] * 2, False),
}.items():
    grid_case(name, make)
