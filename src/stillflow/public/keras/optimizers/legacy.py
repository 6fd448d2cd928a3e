"""Where TensorFlow 2.11 and later keep the optimizers that work in a graph."""

from stillflow.public import _lazy

_lazy.same_as(__name__, "keras.optimizers")
