"""`tf.contrib.rnn`."""

from stillflow.frameworks.recurrent.bidirectional import reversed_steps as _reverse_seq
from stillflow.frameworks.recurrent.bidirectional import (
    stack_bidirectional_dynamic_rnn,
    stack_bidirectional_rnn,
    static_bidirectional_rnn,
)
from stillflow.frameworks.recurrent.block_cells import (
    FusedRNNCell,
    FusedRNNCellAdaptor,
    GRUBlockCell,
    GRUBlockCellV2,
    LSTMBlockCell,
    LSTMBlockFusedCell,
    LSTMBlockWrapper,
    TimeReversedFusedRNN,
)
from stillflow.frameworks.recurrent.frequency_cells import (
    BidirectionalGridLSTMCell,
    GridLSTMCell,
    TimeFreqLSTMCell,
)
from stillflow.frameworks.recurrent.learned_wrappers import (
    AttentionCellWrapper,
    CompiledWrapper,
    HighwayWrapper,
)
from stillflow.frameworks.recurrent.light_cells import (
    IndRNNCell,
    IndyGRUCell,
    IndyLSTMCell,
    IntersectionRNNCell,
    SRUCell,
    UGRNNCell,
)
from stillflow.frameworks.recurrent.lstm_variants import (
    Conv1DLSTMCell,
    Conv2DLSTMCell,
    Conv3DLSTMCell,
    ConvLSTMCell,
    GLSTMCell,
    NASCell,
    PhasedLSTMCell,
)
from stillflow.frameworks.recurrent.normalized_cells import (
    CoupledInputForgetGateLSTMCell,
    LayerNormBasicLSTMCell,
    LayerNormLSTMCell,
    WeightNormLSTMCell,
)
from stillflow.frameworks.recurrent.stepping import best_effort_input_batch_size, transpose_batch_time
from stillflow.frameworks.recurrent.stepping import state_dtype as _infer_state_dtype
from stillflow.frameworks.recurrent.unrolled import static_rnn, static_state_saving_rnn
from stillflow.public.nn import rnn_cell as core_rnn_cell
from stillflow.public.nn.rnn_cell import *

_best_effort_input_batch_size = best_effort_input_batch_size
_transpose_batch_time = transpose_batch_time
