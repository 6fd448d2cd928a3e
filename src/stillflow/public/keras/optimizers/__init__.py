"""`tf.keras.optimizers`."""

from stillflow.frameworks.keras.optimizers.base import Optimizer
from stillflow.frameworks.keras.optimizers.builtin import (
    SGD,
    Adadelta,
    Adagrad,
    Adam,
    Adamax,
    Ftrl,
    Nadam,
    RMSprop,
    deserialize,
    get,
    serialize,
)
from stillflow.public import _lazy

__getattr__, __dir__ = _lazy.submodules(__name__)
