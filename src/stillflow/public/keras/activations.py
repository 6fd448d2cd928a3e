from stillflow.api.later import gelu
from stillflow.api.nn.activations import swish
from stillflow.frameworks.layers.activations import (
    deserialize,
    elu,
    exponential,
    get,
    hard_sigmoid,
    linear,
    relu,
    selu,
    serialize,
    sigmoid,
    softmax,
    softplus,
    softsign,
    tanh,
)
