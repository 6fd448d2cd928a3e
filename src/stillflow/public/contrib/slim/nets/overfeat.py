"""`slim.nets.overfeat`."""

from stillflow.api.slim.nets.plain import overfeat, overfeat_arg_scope
