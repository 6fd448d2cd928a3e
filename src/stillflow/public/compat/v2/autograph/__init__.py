from stillflow.public import _lazy
from stillflow.public.autograph import set_verbosity

__getattr__, __dir__ = _lazy.submodules(__name__)
