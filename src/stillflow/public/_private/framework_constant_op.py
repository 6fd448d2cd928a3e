"""`tensorflow.python.framework.constant_op`."""

from stillflow.api.extending.conversions import (
    internal_convert_to_tensor as _tensor_shape_tensor_conversion_function,
)
from stillflow.api.extending.conversions import is_constant
from stillflow.graph.convert import constant
