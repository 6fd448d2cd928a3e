"""`tf.keras`."""

from stillflow.api.keras.engine.inputs import Input
from stillflow.api.keras.model import Model
from stillflow.api.keras.saving.hdf5 import KERAS_VERSION
from stillflow.api.keras.sequential import Sequential
from stillflow.public import _lazy

__version__ = KERAS_VERSION
__getattr__, __dir__ = _lazy.submodules(__name__)
