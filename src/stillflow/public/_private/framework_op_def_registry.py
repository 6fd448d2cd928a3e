"""`tensorflow.python.framework.op_def_registry`."""

from stillflow.api.extending.registries import get_registered_ops
