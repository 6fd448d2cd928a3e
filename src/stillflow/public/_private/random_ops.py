"""`tensorflow.python.ops.random_ops`."""

from stillflow.api.random import parameterized_truncated_normal
