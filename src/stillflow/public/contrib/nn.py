"""`tf.contrib.nn`."""

from stillflow.api.nn.ranking import nth_element
from stillflow.api.nn.transposed import conv1d_transpose
