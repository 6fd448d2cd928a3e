"""Layers' outputs in collections, under the names that a network gives them."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, NamedTuple

from stillflow.api.default_graph import add_to_collections, get_collection_ref


class NamedOutputs(NamedTuple):
    name: str
    outputs: Any


def get_tensor_aliases(tensor: Any) -> list[str]:
    if hasattr(tensor, "aliases"):
        return tensor.aliases
    return [tensor.name.removesuffix(":0")]


def append_tensor_alias(tensor: Any, alias: str) -> Any:
    tensor.aliases = [*getattr(tensor, "aliases", ()), alias.removesuffix("/")]
    return tensor


def gather_tensors_aliases(tensors: Iterable[Any]) -> list[str]:
    return [alias for tensor in tensors for alias in get_tensor_aliases(tensor)]


def collect_named_outputs(collections: Any, alias: str, outputs: Any) -> Any:
    if collections:
        add_to_collections(collections, append_tensor_alias(outputs, alias))
    return outputs


def convert_collection_to_dict(collection: str, clear_collection: bool = False) -> OrderedDict[str, Any]:
    tensors = get_collection_ref(collection)
    named = OrderedDict((alias, tensor) for tensor in tensors for alias in get_tensor_aliases(tensor))
    if clear_collection:
        tensors.clear()
    return named
