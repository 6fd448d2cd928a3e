"""Lets a host kernel call a function of the graph's library, which is planned like any other run."""

from collections.abc import Sequence
from typing import Any

from stillflow.graph import attrs as attr_values
from stillflow.graph.functions import inner_graph, named_body
from stillflow.graph.graph import Graph
from stillflow.graph.kernel import Element
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.runtime.execution.plan import Plan
from stillflow.runtime.state.session import Run, State, Stored


def _stand_in(graph: Graph, argument: Tensor, variable: Stored | None) -> Tensor:
    name = f"argument_{graph.version}"
    if variable is None:
        attrs: dict[str, Any] = {"dtype": argument.dtype, "shape": argument.static_shape}
        return graph.add_node(name, graph.signature("Placeholder"), [], attrs).outputs[0]
    op = variable.op
    attrs = op.attrs | {"shared_name": op.attrs["shared_name"] or op.name}
    return graph.add_node(name, op.signature, [], attrs).outputs[0]


def plan_call(state: State, op: Operation, reference: Any, variables: Sequence[Stored | None]) -> Plan:
    """`variables` lines up with the last arguments. The plan is fed all those that are not variables."""
    arguments = named_body(op.graph, reference).arguments
    graph = inner_graph(op.graph)
    bound = [None] * (len(arguments) - len(variables)) + list(variables)
    inputs = [_stand_in(graph, *pair) for pair in zip(arguments, bound)]
    attrs = {name: attr_values.decode(attr) for name, attr in reference.attr.items()}
    call = graph.add_node("call", graph.signature(reference.name), inputs, attrs)
    feeds = [tensor for tensor, variable in zip(inputs, bound) if variable is None]
    return Plan(state, f"function of {op.name}", call.outputs, [call], feeds)


class BoundFunction:
    def __init__(self, plan: Plan, captured: Sequence[Any]) -> None:
        self._plan = plan
        self._captured = [value for value in captured if not isinstance(value, Stored)]

    def __call__(self, caller: Run, element: Element) -> Element:
        run = Run(caller.state, 0, None)
        run.deadline, run.sources = caller.deadline, element[1]
        return self._plan.execute([*element[0], *self._captured], run), run.sources
