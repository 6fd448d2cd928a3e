"""`tensorflow.python.framework.common_shapes`."""

from stillflow.api.extending.conversions import broadcast_shape, is_broadcast_compatible
