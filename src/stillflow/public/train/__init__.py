"""`tf.train`."""

from stillflow.public import _lazy
from stillflow.public.train._graphs import *
from stillflow.public.train._hooks import *
from stillflow.public.train._loops import *
from stillflow.public.train._optimizers import *
from stillflow.public.train._queues import *
from stillflow.public.train._records import *
from stillflow.public.train._saving import *

__getattr__, __dir__ = _lazy.submodules(__name__)
