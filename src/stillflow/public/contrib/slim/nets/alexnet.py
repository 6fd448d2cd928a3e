"""`slim.nets.alexnet`."""

from stillflow.frameworks.slim.nets.plain import alexnet_v2, alexnet_v2_arg_scope
