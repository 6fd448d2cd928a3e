"""Lets an initial value use other variables that are initialized in the same run."""

import graphlib
from typing import Any

from stillflow.graph.graph import Graph
from stillflow.graph.inference import REF_VARIABLE_TYPES
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor

_PLAIN_FORMS = {"RefSwitch": "Switch", "RefIdentity": "Identity"}


def _variable_read_by(op: Operation) -> Operation | None:
    """The variable whose current value is `op`'s output, unless the user has ordered the read."""
    if op.type == "ReadVariableOp" and op.inputs[0].op.type == "VarHandleOp" and not op.control_inputs:
        return op.inputs[0].op
    return op if op.type in REF_VARIABLE_TYPES else None


def _value_inputs(op: Operation) -> list[Tensor]:
    """The inputs that another tensor of the same value could replace."""
    needs_variable = op.type not in _PLAIN_FORMS and any(arg.is_ref for arg in op.signature.inputs)
    return [] if needs_variable else op.inputs


def _ancestors(op: Operation) -> list[Operation]:
    """`op` and what it is computed from, inputs first. Nothing if they hold a loop."""
    producers: dict[Operation, list[Operation]] = {}
    pending = [op]
    while pending:
        if (current := pending.pop()) not in producers:
            producers[current] = [tensor.op for tensor in _value_inputs(current)]
            pending += producers[current]
    try:
        return list(graphlib.TopologicalSorter(producers).static_order())
    except graphlib.CycleError:
        return []


def _find_variable(op: Operation) -> Any:
    graph = op.graph
    known = graph.get_collection(GraphKeys.GLOBAL_VARIABLES) + graph.get_collection(GraphKeys.LOCAL_VARIABLES)
    return next((variable for variable in known if getattr(variable, "op", None) is op), None)


def _copy(graph: Graph, op: Operation, inputs: list[Tensor], suffix: str) -> Operation:
    with graph.name_scope(None):
        name = graph.unique_name(f"{op.name}_{suffix}")
    signature = graph.signature(_PLAIN_FORMS.get(op.type, op.type))
    copy = graph.add_node(name, signature, inputs, dict(op.attrs), op.control_inputs, op.context)
    copy.device = op.device
    for original, output in zip(op.outputs, copy.outputs):
        output.context = original.context
        output.set_shape(original.shape)
    return copy


def guard_variable_reads(initial_value: Tensor, name: str) -> Tensor:
    """A copy of `initial_value` that reads each variable through its `initialized_value()`."""
    replaced: dict[Tensor, Tensor] = {}
    for op in _ancestors(initial_value.op):
        if (source := _variable_read_by(op)) is not None:
            if (variable := _find_variable(source)) is not None:
                replaced[op.outputs[0]] = variable.initialized_value()
        elif any(tensor in replaced for tensor in _value_inputs(op)):
            inputs = [replaced.get(tensor, tensor) for tensor in op.inputs]
            replaced.update(zip(op.outputs, _copy(op.graph, op, inputs, name).outputs))
    return replaced.get(initial_value, initial_value)
