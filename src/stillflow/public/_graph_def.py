from stillflow.base.protos import MetaGraphDef, TensorInfo
from stillflow.graph.importer import import_graph_def
