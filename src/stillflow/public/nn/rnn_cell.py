"""`tf.nn.rnn_cell`, with the private names that programs import and the wrappers that it had until 1.0."""

from stillflow.api.recurrent.cell import LayerRNNCell, LSTMStateTuple, RNNCell, assert_like_rnncell
from stillflow.api.recurrent.cell import zero_states as _zero_state_tensors
from stillflow.api.recurrent.cells import BasicLSTMCell, BasicRNNCell, GRUCell, LSTMCell
from stillflow.api.recurrent.copied_loops import _concat, _like_rnncell, _state_size_with_prefix
from stillflow.api.recurrent.learned_wrappers import (
    EmbeddingWrapper,
    InputProjectionWrapper,
    OutputProjectionWrapper,
)
from stillflow.api.recurrent.linear import Linear as _Linear
from stillflow.api.recurrent.linear import linear as _linear
from stillflow.api.recurrent.wrappers import DeviceWrapper, DropoutWrapper, MultiRNNCell, ResidualWrapper

_BIAS_VARIABLE_NAME, _WEIGHTS_VARIABLE_NAME = "bias", "kernel"
_LayerRNNCell = LayerRNNCell
_RNNCell = RNNCell
