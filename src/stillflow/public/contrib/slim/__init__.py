"""`tf.contrib.slim`."""

from stillflow.frameworks.slim import model_analyzer, variables
from stillflow.frameworks.slim.framework import bucketize
from stillflow.public import _lazy, nn
from stillflow.public.contrib import layers, losses, metrics
from stillflow.public.contrib.framework import *
from stillflow.public.contrib.layers import *

__getattr__, __dir__ = _lazy.submodules(__name__)
