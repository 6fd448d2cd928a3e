from stillflow.graph.importer import import_graph_def
