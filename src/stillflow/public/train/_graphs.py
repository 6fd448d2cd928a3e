from stillflow.api.graphs.meta_graph_import import import_meta_graph
from stillflow.api.saving.meta_graph import export_meta_graph, write_graph
