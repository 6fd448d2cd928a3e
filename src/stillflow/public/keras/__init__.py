"""`tf.keras`."""

from stillflow.frameworks.keras.engine.inputs import Input
from stillflow.frameworks.keras.model import Model
from stillflow.frameworks.keras.saving.hdf5 import KERAS_VERSION
from stillflow.frameworks.keras.sequential import Sequential
from stillflow.public import _lazy

__version__ = KERAS_VERSION
__getattr__, __dir__ = _lazy.submodules(__name__)
