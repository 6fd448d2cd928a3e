"""`tf.contrib.copy_graph`: a tensor with all that it needs, in another graph."""

from typing import Any

from stillflow.api.graphs.editor.transform import Transformer
from stillflow.api.session import Session
from stillflow.api.variables.variable import Variable
from stillflow.graph.graph import Graph
from stillflow.graph.keys import GraphKeys
from stillflow.graph.naming import prefixed
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.graph.walking import upstream


def copy_variable_to_graph(org_instance: Any, to_graph: Graph, scope: str = "") -> Any:
    """The copy starts from the original's initial value, not its present one."""
    if not isinstance(org_instance, Variable):
        raise TypeError(f"{org_instance} is not a Variable")
    source = org_instance.graph
    with Session(graph=source) as session:
        session.run(org_instance.initializer)
        value = session.run(org_instance)
    keys = [
        key
        for key in source.get_all_collection_keys()
        if any(x is org_instance for x in source.get_collection(key))
    ]
    standard = (GraphKeys.GLOBAL_VARIABLES, GraphKeys.TRAINABLE_VARIABLES)
    collections = [key if key in standard else prefixed(key, scope) for key in keys]
    with to_graph.as_default():
        is_resource = not org_instance.dtype.is_ref
        name = prefixed(org_instance.op.name, scope)
        return Variable(value, org_instance.trainable, collections, name=name, use_resource=is_resource)


def get_copied_op(org_instance: Any, graph: Graph, scope: str = "") -> Any:
    return graph.as_graph_element(prefixed(org_instance.name, scope))


def copy_op_to_graph(org_instance: Any, to_graph: Graph, variables: Any, scope: str = "") -> Any:
    """What `to_graph` already has under the new name is used as it is, as the copied `variables` are."""
    if not isinstance(org_instance, (Tensor, Operation)):
        raise TypeError(f"Could not copy instance: {org_instance}")

    def is_new(op: Operation) -> bool:
        return to_graph.find_operation(prefixed(op.name, scope)) is None

    def existing(info: Any, element: Any) -> Any:
        return info.transformed_ops.get(element) or get_copied_op(element, to_graph, scope)

    last = org_instance if isinstance(org_instance, Operation) else org_instance.op
    if ops := list(filter(is_new, upstream([last], goes_past=is_new))):
        copier = Transformer()
        copier.transform_external_input_handler = copier.transform_control_input_handler = existing
        with to_graph.name_scope(None):
            copier(ops, to_graph, scope, reuse_dst_scope=True)
    return get_copied_op(org_instance, to_graph, scope)
