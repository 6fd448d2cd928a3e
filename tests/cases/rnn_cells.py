"""Two steps of every cell and wrapper."""

import importlib

import numpy as np

from tests.cases._recurrent import fed, observe
from tests.harness import Cases, integers, normal, raised, uniform

cases = Cases()


def cell_case(name, make, *inputs, **options):
    def probe(tf):
        cell = make(tf.contrib.rnn, tf)
        given = [tf.constant(x) for x in inputs or [normal(2, 4)]]
        step = tuple(given) if len(given) > 1 else given[0]
        outputs, state = tf.nn.static_rnn(cell, [step, step], dtype=tf.float32)
        sources = [x for x in given if x.dtype.is_floating]
        sizes = [
            tf.TensorShape(size).as_list() for size in tf.nest.flatten([cell.state_size, cell.output_size])
        ]
        return sizes, type(state).__name__, observe(tf, [outputs[-1], state], *sources, **options)

    cases.probe(probe, name, tolerance=1e-4, compiled=name == "lstm_options")


def unlisted(tf):
    return (
        importlib.import_module("tensorflow.contrib.rnn.python.ops.rnn_cell")
        if tf.__name__ == "tensorflow"
        else tf.contrib.rnn
    )


for plain in (
    *("BasicRNNCell", "GRUCell", "BasicLSTMCell", "LSTMCell", "LSTMBlockCell", "GRUBlockCell"),
    *("GRUBlockCellV2", "IndRNNCell", "IndyGRUCell", "IndyLSTMCell", "SRUCell", "UGRNNCell", "NASCell"),
    *("LayerNormBasicLSTMCell", "CoupledInputForgetGateLSTMCell"),
):
    cell_case(plain, lambda rnn, tf, plain=plain: getattr(rnn, plain)(3))

PROJECTED = {"use_peepholes": True, "num_proj": 2, "proj_clip": 0.1}
GRID = {"feature_size": 3, "frequency_skip": 1, "num_frequency_blocks": [2]}
BANDS = {"feature_size": 2, "frequency_skip": 1, "num_frequency_blocks": [1, 1]}
BANDS.update(start_freqindex_list=[0, 2], end_freqindex_list=[2, 4], couple_input_forget_gates=True)
for name, make in {
    "lstm_options": lambda rnn, tf: rnn.LSTMCell(3, cell_clip=0.3, activation=tf.nn.softsign, **PROJECTED),
    "lstm_sharded": lambda rnn, tf: rnn.LSTMCell(3, num_proj=2, num_unit_shards=2, state_is_tuple=False),
    "gru_options": lambda rnn, tf: rnn.GRUCell(3, "relu", None, "ones", tf.constant_initializer(2), "named"),
    "block_peepholes": lambda rnn, tf: rnn.LSTMBlockCell(3, 0.5, 0.4, True),
    "stack": lambda rnn, tf: rnn.MultiRNNCell([rnn.LSTMCell(3), rnn.ResidualWrapper(rnn.GRUCell(3))]),
    "flat_stack": lambda rnn, tf: rnn.MultiRNNCell([rnn.BasicLSTMCell(2, 0, False), rnn.GRUCell(3)], False),
    "one_cell_twice": lambda rnn, tf: rnn.MultiRNNCell([rnn.BasicRNNCell(4)] * 2),
    "no_dropout": lambda rnn, tf: rnn.DeviceWrapper(
        rnn.DropoutWrapper(rnn.LSTMCell(3), *[fed(tf, np.float32(1), 0)] * 3), "/cpu:0"
    ),
    "projections": lambda rnn, tf: rnn.OutputProjectionWrapper(
        rnn.InputProjectionWrapper(rnn.GRUCell(3), 2, tf.tanh), 5
    ),
    "highway": lambda rnn, tf: rnn.HighwayWrapper(rnn.BasicRNNCell(4)),
    "highway_uncoupled": lambda rnn, tf: rnn.HighwayWrapper(rnn.BasicRNNCell(4), False, 2.0),
    "attention_window": lambda rnn, tf: rnn.AttentionCellWrapper(rnn.LSTMCell(3), 2, 2, 5),
    "attention_flat": lambda rnn, tf: rnn.AttentionCellWrapper(rnn.GRUCell(3), 2, state_is_tuple=False),
    "coupled_options": lambda rnn, tf: rnn.CoupledInputForgetGateLSTMCell(
        3, initializer=tf.ones_initializer(), num_unit_shards=4, layer_norm=True, **PROJECTED
    ),
    "unnormalized": lambda rnn, tf: rnn.LayerNormBasicLSTMCell(3, layer_norm=False),
    "layer_norm": lambda rnn, tf: unlisted(tf).LayerNormLSTMCell(
        3, cell_clip=0.5, layer_norm=True, **PROJECTED
    ),
    "weight_norm": lambda rnn, tf: unlisted(tf).WeightNormLSTMCell(3, **PROJECTED),
    "grouped": lambda rnn, tf: rnn.GLSTMCell(4, num_proj=2, number_of_groups=2),
    "intersection": lambda rnn, tf: rnn.IntersectionRNNCell(3, 3),
    "nas_options": lambda rnn, tf: rnn.NASCell(3, 2, True),
    "time_frequency": lambda rnn, tf: rnn.TimeFreqLSTMCell(3, True, 0.4, feature_size=4),
    "grid": lambda rnn, tf: rnn.GridLSTMCell(2, True, False, 0.4, **GRID),
    "grid_bands": lambda rnn, tf: rnn.GridLSTMCell(2, True, True, **BANDS),
    "grid_both_ways": lambda rnn, tf: rnn.BidirectionalGridLSTMCell(2, backward_slice_offset=1, **GRID),
    "grid_bands_both_ways": lambda rnn, tf: rnn.BidirectionalGridLSTMCell(
        2, backward_slice_offset=-1, **BANDS
    ),
    "cudnn_lstm": lambda rnn, tf: tf.contrib.cudnn_rnn.CudnnCompatibleLSTMCell(3),
    "cudnn_gru": lambda rnn, tf: tf.contrib.cudnn_rnn.CudnnCompatibleGRUCell(3),
}.items():
    cell_case(name, make)

cell_case("embedding", lambda rnn, tf: rnn.EmbeddingWrapper(rnn.GRUCell(3), 10, 2), integers(2, 1))
cell_case("phased", lambda rnn, tf: rnn.PhasedLSTMCell(3, True), uniform(2, 1), normal(2, 4), starts=False)
cell_case(
    "phased_double_times",
    lambda rnn, tf: rnn.PhasedLSTMCell(3, ratio_on=0.9),
    1e9 + uniform(2, 1, dtype="float64"),
    normal(2, 4),
    starts=False,
)
cell_case("conv_2d", lambda rnn, tf: rnn.ConvLSTMCell(2, [3, 2, 2], 1, [2, 2]), normal(1, 3, 2, 2))
cell_case(
    "conv_1d",
    lambda rnn, tf: rnn.Conv1DLSTMCell(
        input_shape=[3, 2], output_channels=1, kernel_shape=[3], use_bias=False
    ),
    normal(1, 3, 2),
)


def own_cell(tf, method, initialized):
    def step(self, inputs, state, scope=None):
        with tf.variable_scope("own"):
            output = tf.tanh(tf.layers.dense(inputs, 3) + state * tf.get_variable("decay", [3]))
        return output, output

    members = {"state_size": 3, "output_size": 3, method: step}
    if not initialized:
        members["__init__"] = lambda self: None
    return type("OwnCell", (tf.nn.rnn_cell.RNNCell,), members)()


cell_case("own_call", lambda rnn, tf: own_cell(tf, "call", True))
cell_case("own_dunder_call", lambda rnn, tf: rnn.MultiRNNCell([own_cell(tf, "__call__", False)]))


@cases.probe
def sharing_and_ownership(tf):
    rnn, x = tf.nn.rnn_cell, tf.zeros([2, 4])
    stack = rnn.MultiRNNCell([rnn.GRUCell(3), own_cell(tf, "call", True)])
    state = stack.zero_state(2, tf.float32)
    stack(x, state, "first")
    stack(x, state, "second")
    rnn.BasicRNNCell(3)(x, state[0])
    rnn.BasicRNNCell(3)(x, state[0])
    rnn.BasicRNNCell(3, reuse=True)(x, state[0])
    return [v.name for v in tf.global_variables()], [v.name for v in stack.weights], [x.name for x in state]


@cases.probe
def configs(tf):
    rnn = tf.nn.rnn_cell
    cells = [rnn.BasicRNNCell(3), rnn.LSTMCell(3, num_proj=2), rnn.DropoutWrapper(rnn.GRUCell(3), 0.5)]
    return [type(cell).from_config(cell.get_config()).get_config() for cell in cells[:2]], cells[
        2
    ].get_config()


@cases.probe
def mistakes(tf):
    rnn, x = tf.nn.rnn_cell, tf.zeros([2, 4])
    return [
        raised(rnn.MultiRNNCell, []),
        raised(rnn.MultiRNNCell, [rnn.LSTMCell(3)], state_is_tuple=False),
        raised(rnn.DropoutWrapper, rnn.GRUCell(3), 1.5),
        raised(rnn.DropoutWrapper, "cell"),
        raised(rnn.DropoutWrapper, rnn.GRUCell(3), 0.5, variational_recurrent=True, dtype=tf.float32),
        raised(rnn.ResidualWrapper(rnn.GRUCell(3)), x, tf.zeros([2, 3])),
        raised(rnn.GRUCell(3), tf.zeros([2, 4], tf.int32), tf.zeros([2, 3])),
        raised(rnn.GRUCell(3), tf.zeros([2, 1, 4]), tf.zeros([2, 3])),
        raised(rnn.GRUCell(3).zero_state, None, tf.float32),
    ]


@cases.probe(compiled=False)
def initial_state_of_contradictory_arguments(tf):
    start, x = tf.nn.rnn_cell.GRUCell(3).get_initial_state, tf.zeros([2, 4])
    sizes = (None, 2, 3, tf.constant(2), tf.constant(3))
    return [raised(start, x, size, dtype) for size in sizes for dtype in (None, tf.float32, tf.float64)]


@cases.probe(compiled=False)
def cells_inside_cells_make_ref_variables(tf):
    rnn = tf.nn.rnn_cell
    cell = rnn.MultiRNNCell([rnn.DropoutWrapper(rnn.LSTMCell(4)), rnn.ResidualWrapper(rnn.GRUCell(4))])
    tf.nn.dynamic_rnn(cell, tf.zeros([2, 3, 4]), dtype=tf.float32)
    return [variable.op.type for variable in tf.global_variables()]
