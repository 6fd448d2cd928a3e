"""`tf.contrib.tpu`."""

from stillflow.frameworks.estimator.tpu import outside_compilation
from stillflow.public import _lazy
from stillflow.public.estimator.tpu import *
from stillflow.public.tpu import *

__getattr__, __dir__ = _lazy.submodules(__name__)
