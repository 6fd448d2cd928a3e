"""`tf.graph_util`."""

from stillflow.api.graphs.freezing import convert_variables_to_constants
from stillflow.api.graphs.pruning import (
    extract_sub_graph,
    must_run_on_cpu,
    remove_training_nodes,
    tensor_shape_from_node_def_name,
)
from stillflow.graph.importer import import_graph_def
