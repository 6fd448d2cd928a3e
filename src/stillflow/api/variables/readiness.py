"""Ops that tell whether variables have been initialized."""

from typing import Any

from stillflow.api.array.slicing import boolean_mask
from stillflow.api.default_graph import colocate_with, device
from stillflow.api.variables.collections import global_variables, local_variables
from stillflow.api.variables.updates import is_variable_initialized
from stillflow.base import dtypes
from stillflow.graph.convert import constant
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
from stillflow.graph.inference import REF_VARIABLE_TYPES
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def _chosen(var_list: Any) -> list[Any]:
    """The variables given, else the listed ones, else the nodes of a graph imported without its lists."""
    variables = global_variables() + local_variables() if var_list is None else list(var_list)
    if variables or var_list is not None:
        return variables
    nodes = get_default_graph().get_operations()
    return [op.outputs[0] for op in nodes if op.type in REF_VARIABLE_TYPES]


def report_uninitialized_variables(
    var_list: Any = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """The names of the variables that have no value."""
    variables = _chosen(var_list)
    with name_scope(name):
        ready = [is_variable_initialized(variable) for variable in variables]
        with device("/cpu:0"):
            if not variables:
                return constant([], dtypes.string)
            missing = raw.LogicalNot(raw.Pack(ready, name="stack"))
            return boolean_mask(constant([variable.op.name for variable in variables]), missing)


def assert_variables_initialized(var_list: Any = None) -> Tensor | None:
    """A tensor that fails to run unless all the variables have values; None if there are none."""
    ranks = []
    for variable in _chosen(var_list):
        with colocate_with(variable):
            ranks.append(raw.Rank(variable))
    if len(ranks) > 1:
        return raw.Pack(ranks, name="stack")
    return ranks[0] if ranks else None
