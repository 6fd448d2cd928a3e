"""The standard lists of variables, and the ops that initialize them."""

from collections.abc import Iterable
from typing import Any

from stillflow.api.default_graph import get_collection
from stillflow.api.grouping import group
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation


def global_variables(scope: str | None = None) -> list[Any]:
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Any]:
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Any]:
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Any]:
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Any]:
    return get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Any], name: str | None = "init") -> Operation:
    return group([variable.initializer for variable in var_list or ()], name=name)


def global_variables_initializer() -> Operation:
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    return variables_initializer(local_variables())


def tables_initializer(name: str | None = "init_all_tables") -> Operation:
    return group(get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)
