"""`tensorflow.python.framework.constant_op`."""

from stillflow.graph.convert import constant
