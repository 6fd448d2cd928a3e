"""`tensorflow.python.ops.state_ops`."""

from stillflow.api.extending.array_helpers import is_variable_initialized
