"""`tensorflow.python.ops.image_ops_impl`."""

from stillflow.api.image.resize import ResizeMethod
