from stillflow.public import _lazy

_lazy.same_as(__name__, "compat.v2.keras.initializers")
