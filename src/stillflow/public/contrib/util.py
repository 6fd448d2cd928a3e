"""`tf.contrib.util`."""

from stillflow.graph.inference import constant_value
from stillflow.public import make_ndarray, make_tensor_proto
