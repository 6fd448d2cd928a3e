"""`tensorflow.python.ops.op_selector`."""

from stillflow.api.graphs.editor.select import get_backward_walk_ops_of_selector as get_backward_walk_ops
