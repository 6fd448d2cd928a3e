"""`tf.contrib.util`."""

from stillflow.api.default_graph import get_static_value as constant_value
from stillflow.public import make_ndarray, make_tensor_proto
