from stillflow.public.graph_util import import_graph_def
