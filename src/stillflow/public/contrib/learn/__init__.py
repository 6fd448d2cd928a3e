"""`tf.contrib.learn`."""

from stillflow.frameworks.estimator.learn import ModeKeys, RunConfig
from stillflow.public import _lazy

__getattr__, __dir__ = _lazy.submodules(__name__)
