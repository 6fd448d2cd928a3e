"""`tensorflow.python.ops.resource_variable_ops`."""

from stillflow.api.variables.variable import ResourceVariable as BaseResourceVariable
