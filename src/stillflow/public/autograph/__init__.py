"""`tf.autograph`, as far as it leaves code alone."""

from stillflow.api.unconverted import set_verbosity
from stillflow.public import _lazy

__getattr__, __dir__ = _lazy.submodules(__name__)
