"""`slim.nets.overfeat`."""

from stillflow.frameworks.slim.nets.plain import overfeat, overfeat_arg_scope
