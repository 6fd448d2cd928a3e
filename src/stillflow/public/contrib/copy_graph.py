"""`tf.contrib.copy_graph`."""

from stillflow.api.graphs.editor.between_graphs import copy_op_to_graph, copy_variable_to_graph, get_copied_op
