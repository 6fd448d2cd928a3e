"""`tensorflow.python.util.object_identity`."""

from stillflow.graph.operand import Reference
