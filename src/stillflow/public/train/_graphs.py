from stillflow.api.graphs.meta_graph import export_meta_graph, write_graph
