"""A graph's collections to CollectionDef messages, and back."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from google.protobuf import any_pb2
from google.protobuf.message import DecodeError

from stillflow.api.queues.runners import QueueRunner
from stillflow.api.variables.variable import Variable
from stillflow.base import protos
from stillflow.base.text import as_bytes, as_text
from stillflow.graph.graph import Graph
from stillflow.graph.keys import GraphKeys
from stillflow.graph.naming import prefixed, unprefixed

_ELEMENT_NAME = re.compile(rb"[A-Za-z0-9.][\w.\-/]*(:\d+)?")
_LISTS: dict[str, Any] = {
    "bytes_list": (str, bytes),
    "int64_list": int,
    "float_list": (int, float),
    "any_list": any_pb2.Any,
}
_VARIABLE_KEYS = (
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.TRAINABLE_VARIABLES,
    GraphKeys.MOVING_AVERAGE_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.MODEL_VARIABLES,
    GraphKeys.METRIC_VARIABLES,
    GraphKeys.GLOBAL_STEP,
)
# Importing a graph works these out from its nodes.
_FLOW_KEYS = (GraphKeys.COND_CONTEXT, GraphKeys.WHILE_CONTEXT)


class _Codec(NamedTuple):
    proto_type: Any
    to_proto: Callable[..., Any] | None
    from_proto: Callable[..., Any] | None


_CODECS: dict[str, _Codec] = {}


def register_proto_function(
    collection_name: str,
    proto_type: Any = None,
    to_proto: Callable[..., Any] | None = None,
    from_proto: Callable[..., Any] | None = None,
) -> None:
    """Items go through `to_proto(item, export_scope=)` and `from_proto(message, import_scope=)`."""
    if not all(function is None or callable(function) for function in (to_proto, from_proto)):
        raise TypeError("to_proto and from_proto must be callable.")
    _CODECS[collection_name] = _Codec(proto_type, to_proto, from_proto)


def own_proto(item: Any, export_scope: str | None = None) -> Any:
    return item.to_proto(export_scope)


for _key in _VARIABLE_KEYS:
    register_proto_function(_key, protos.VariableDef, own_proto, Variable.from_proto)
register_proto_function(GraphKeys.QUEUE_RUNNERS, protos.QueueRunnerDef, own_proto, QueueRunner.from_proto)
for _key in _FLOW_KEYS:
    register_proto_function(_key, to_proto=own_proto)


def _element_names(graph: Graph, items: list[Any]) -> list[str] | None:
    names = [getattr(item, "name", None) for item in items]
    if all(isinstance(name, str) and graph.find_operation(name.partition(":")[0]) for name in names):
        return names  # type: ignore[return-value]
    return None


def export_collection(graph: Graph, key: str, scope: str | None, is_kept: Callable[[str], bool]) -> Any:
    """A CollectionDef, or None if the items cannot be stored. `is_kept` tells of a node's name."""
    items = graph.get_collection(key)
    to_proto = _CODECS[key].to_proto if key in _CODECS else None
    if to_proto is not None and (to_proto is not own_proto or all(hasattr(i, "to_proto") for i in items)):
        found = [to_proto(item, export_scope=scope) for item in items]
        return _listed(
            "bytes_list", [message.SerializeToString() for message in found if message is not None]
        )
    for kind, classes in _LISTS.items():
        if all(isinstance(item, classes) for item in items):
            return _listed(kind, [_plain(item, scope) for item in items])
    names = _element_names(graph, items) or []
    return _listed(
        "node_list", [unprefixed(name, scope) for name in names if is_kept(name.partition(":")[0])]
    )


def _plain(item: Any, scope: str | None) -> Any:
    if isinstance(item, (str, bytes)):
        return as_bytes(unprefixed(as_text(item), scope))
    return int(item) if isinstance(item, bool) else item


def _listed(kind: str, values: list[Any]) -> Any:
    return protos.CollectionDef(**{kind: {"value": values}}) if values else None


class _Reader:
    def __init__(self, graph: Graph, scope: str) -> None:
        self.graph = graph
        self.scope = scope or None
        # A variable that is in several collections is one object.
        self.variables: dict[str, Variable] = {}

    def _decoded(self, key: str, content: bytes) -> Any:
        proto_type, _, from_proto = _CODECS.get(key, _Codec(None, None, None))
        if from_proto is None:
            is_name = self.scope and _ELEMENT_NAME.fullmatch(content)
            return prefixed(as_text(content), self.scope) if is_name else content
        message = proto_type.FromString(content)
        if not isinstance(message, protos.VariableDef):
            return from_proto(message, import_scope=self.scope)
        if message.variable_name not in self.variables:
            self.variables[message.variable_name] = from_proto(message, import_scope=self.scope)
        return self.variables[message.variable_name]

    def items(self, key: str, collection: Any) -> list[Any]:
        kind = collection.WhichOneof("kind")
        values = list(getattr(collection, kind).value) if kind else []
        if kind == "bytes_list":
            return [self._decoded(key, content) for content in values]
        if kind != "node_list":
            return values
        # Earlier versions listed some variables only by name.
        known = self.variables if key in _VARIABLE_KEYS else {}
        return [
            known[name] if name in known else self.graph.as_graph_element(prefixed(name, self.scope))
            for name in values
        ]


def import_collections(graph: Graph, collections: dict[str, Any], scope: str) -> None:
    """Adds to the default graph's collections. One with no registered decoder keeps its bytes."""
    reader = _Reader(graph, scope)
    for key in sorted(collections, key=lambda key: (collections[key].HasField("node_list"), key)):
        if key in _FLOW_KEYS:
            continue
        try:
            items = reader.items(key, collections[key])
        except (DecodeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"Collection {key!r} does not fit the graph: {error}") from None
        for item in items:
            graph.add_to_collection(key, item)
