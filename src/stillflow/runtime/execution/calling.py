"""A graph that makes one call to a function of a library."""

from collections.abc import Sequence
from typing import Any

from stillflow.graph import attrs as attr_values
from stillflow.graph.functions import inner_graph, named_body
from stillflow.graph.graph import Graph
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.runtime.state.variables import Stored


def _stand_in(graph: Graph, argument: Tensor, variable: Stored | None) -> Tensor:
    name = f"argument_{graph.version}"
    if variable is None:
        attrs: dict[str, Any] = {"dtype": argument.dtype, "shape": argument.static_shape}
        return graph.add_node(name, graph.signature("Placeholder"), [], attrs).outputs[0]
    op = variable.op
    attrs = op.attrs | {"shared_name": op.attrs["shared_name"] or op.name}
    return graph.add_node(name, op.signature, [], attrs).outputs[0]


def graph_of_call(
    op: Operation, reference: Any, variables: Sequence[Stored | None]
) -> tuple[Operation, list[Tensor]]:
    """The call, and its arguments that are to be fed. `variables` lines up with the last arguments."""
    arguments = named_body(op.graph, reference).arguments
    graph = inner_graph(op.graph)
    bound = [None] * (len(arguments) - len(variables)) + list(variables)
    inputs = [_stand_in(graph, *pair) for pair in zip(arguments, bound)]
    attrs = {name: attr_values.decode(attr) for name, attr in reference.attr.items()}
    call = graph.add_node("call", graph.signature(reference.name), inputs, attrs)
    feeds = [tensor for tensor, variable in zip(inputs, bound) if variable is None]
    return call, feeds
