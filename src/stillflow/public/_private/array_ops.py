"""`tensorflow.python.ops.array_ops`."""

from stillflow.api.array.searching import setdiff1d as listdiff
