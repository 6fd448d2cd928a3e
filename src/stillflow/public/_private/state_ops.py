"""`tensorflow.python.ops.state_ops`."""

from stillflow.api.variables.updates import is_variable_initialized
