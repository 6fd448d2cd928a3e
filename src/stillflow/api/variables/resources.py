"""The shared resources of a graph that are not variables."""

from collections.abc import Sequence
from typing import Any

from stillflow.api.grouping import group
from stillflow.graph.graph import get_default_graph
from stillflow.graph.keys import GraphKeys


def shared_resources() -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.RESOURCES)


def initialize_resources(resource_list: Sequence[Any], name: str = "init") -> Any:
    return group([resource.create for resource in resource_list], name=name)
