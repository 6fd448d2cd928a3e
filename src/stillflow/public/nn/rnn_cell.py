"""`tf.nn.rnn_cell`, with the private names that programs import and the wrappers that it had until 1.0."""

from stillflow.frameworks.recurrent.cell import LayerRNNCell, LSTMStateTuple, RNNCell, assert_like_rnncell
from stillflow.frameworks.recurrent.cell import zero_states as _zero_state_tensors
from stillflow.frameworks.recurrent.cells import BasicLSTMCell, BasicRNNCell, GRUCell, LSTMCell
from stillflow.frameworks.recurrent.copied_loops import _concat, _like_rnncell, _state_size_with_prefix
from stillflow.frameworks.recurrent.learned_wrappers import (
    EmbeddingWrapper,
    InputProjectionWrapper,
    OutputProjectionWrapper,
)
from stillflow.frameworks.recurrent.linear import Linear as _Linear
from stillflow.frameworks.recurrent.linear import linear as _linear
from stillflow.frameworks.recurrent.wrappers import (
    DeviceWrapper,
    DropoutWrapper,
    MultiRNNCell,
    ResidualWrapper,
)

_BIAS_VARIABLE_NAME, _WEIGHTS_VARIABLE_NAME = "bias", "kernel"
_LayerRNNCell = LayerRNNCell
_RNNCell = RNNCell
