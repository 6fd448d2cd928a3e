"""The shared resources of a graph that are not variables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.api.array.masks import boolean_mask
from stillflow.api.grouping import group
from stillflow.graph.convert import constant, convert_to_tensor
from stillflow.graph.graph import get_default_graph
from stillflow.graph.keys import GraphKeys
from stillflow.graph.naming import name_scope


class _Resource(NamedTuple):
    handle: Any
    create: Any
    is_initialized: Any


def register_resource(handle: Any, create_op: Any, is_initialized_op: Any, is_shared: bool = True) -> None:
    key = GraphKeys.RESOURCES if is_shared else GraphKeys.LOCAL_RESOURCES
    get_default_graph().add_to_collection(key, _Resource(handle, create_op, is_initialized_op))


def local_resources() -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.LOCAL_RESOURCES)


def report_uninitialized_resources(
    resource_list: Sequence[Any] | None = None, name: str = "report_uninitialized_resources"
) -> Any:
    resources = shared_resources() + local_resources() if resource_list is None else resource_list
    with name_scope(name):
        names = constant(np.array([x.handle.name for x in resources], object), "string")
        if not resources:
            return names
        return boolean_mask(names, ~convert_to_tensor([x.is_initialized for x in resources]))


def shared_resources() -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.RESOURCES)


def initialize_resources(resource_list: Sequence[Any], name: str = "init") -> Any:
    return group([resource.create for resource in resource_list], name=name)
