"""`tensorflow.python.ops.variable_scope`."""

from stillflow.api.variables.options import variable_creator_scope
