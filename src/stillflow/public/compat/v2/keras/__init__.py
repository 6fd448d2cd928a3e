from stillflow.public import _lazy
from stillflow.public.keras import Input, Model, Sequential, __version__

__getattr__, __dir__ = _lazy.submodules(__name__)
