"""What `tensorflow.python.framework.tensor_shape` means by a name that is also one of our own."""

from stillflow.api.extending.conversions import as_dimension
from stillflow.base.tensor_shape import TensorShape as as_shape
