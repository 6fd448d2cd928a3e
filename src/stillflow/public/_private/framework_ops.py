"""`tensorflow.python.framework.ops`."""

from stillflow.api.default_graph import colocate_with
from stillflow.graph.convert import convert_to_tensor_or_composite
from stillflow.graph.naming import prepend_name_scope, strip_name_scope
