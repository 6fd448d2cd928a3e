"""`tensorflow.python.framework.tensor_util`."""

from stillflow.api.extending.conversions import (
    TensorShapeProtoToList,
    constant_value_as_shape,
    maybe_set_static_shape,
    shape_tensor,
)
