from stillflow.public import _lazy
from stillflow.public.keras.optimizers import (
    SGD,
    Adadelta,
    Adagrad,
    Adam,
    Adamax,
    Ftrl,
    Nadam,
    Optimizer,
    RMSprop,
    deserialize,
    get,
    serialize,
)

__getattr__, __dir__ = _lazy.submodules(__name__)
