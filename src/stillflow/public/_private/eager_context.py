"""`tensorflow.python.eager.context`."""

from stillflow.api.default_graph import device
