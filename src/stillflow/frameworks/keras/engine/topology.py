"""The layer calls that lead to some tensors: their order, and how to make them again on other inputs."""

import collections
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from stillflow.base import nest
from stillflow.frameworks.keras.engine.inputs import InputLayer
from stillflow.frameworks.keras.engine.op_layers import TensorFlowOpLayer
from stillflow.frameworks.layers.connectivity import (
    KerasHistory,
    Node,
    comes_from_input,
    history_of,
    is_symbolic_tensor,
    tensor_for,
)


def unwrapped(tensors: Any) -> Any:
    return tensors[0] if isinstance(tensors, list) and len(tensors) == 1 else tensors


def origin_of(tensor: Any) -> Any:
    """The call that made `tensor`, or None if no Keras input is behind it. A bare op gets a layer here."""
    if history_of(tensor) is None and comes_from_input(tensor):
        TensorFlowOpLayer.stand_for(tensor.op)
    return history_of(tensor)


def _sources(node: Node) -> Iterator[Node]:
    if not isinstance(node.outbound_layer, InputLayer):
        node.origins = {x: origin for x in node.given() if (origin := node.origins.get(x) or origin_of(x))}
        yield from (origin.node for origin in node.origins.values())


def _result(results: Mapping[Node, list[Any]], origin: KerasHistory) -> Any:
    """A layer may record an object together with the tensor that it stands for, and give only the object."""
    given = results[origin.node]
    return given[origin.tensor_index] if origin.tensor_index < len(given) else tensor_for(given[0])


class Topology:
    def __init__(self, outputs: Sequence[Any]) -> None:
        self.outputs: list[KerasHistory] = [origin_of(tensor) for tensor in outputs]
        self.nodes: list[Node] = []
        """Each after those that it needs."""
        self._met: dict[Node, None] = {}
        for origin in self.outputs:
            self._walk(origin.node)
        self._depths = self._layer_depths()
        # Farthest from the outputs first, then as they were met. Weight files rely on this order.
        self.layers = sorted(self._depths, key=lambda layer: -self._depths[layer])

    def _walk(self, end: Node) -> None:
        path: list[tuple[Node | None, Iterator[Node]]] = [(None, iter([end]))]
        while path:
            node, sources = path[-1]
            if (source := next((found for found in sources if found not in self._met), None)) is not None:
                self._met[source] = None
                path.append((source, _sources(source)))
            elif path.pop() and node is not None:
                self.nodes.append(node)

    def _layer_depths(self) -> dict[Any, int]:
        needed: dict[Node, int] = collections.Counter()
        depths = dict.fromkeys((node.outbound_layer for node in self._met), 0)
        for node in reversed(self.nodes):
            depth = depths[node.outbound_layer] = max(needed[node], depths[node.outbound_layer])
            for source in _sources(node):
                needed[source] = max(needed[source], depth + 1)
        return depths

    def add_unused(self, input_layers: list[Any]) -> None:
        """Inputs that no output needs go just before the last layers."""
        place = sum(depth > 0 for depth in self._depths.values())
        self.layers[place:place] = input_layers

    def add_branch(self, tensor: Any) -> None:
        """Takes in the calls that lead to `tensor`. Their layers go last."""
        known = set(self.layers)
        self._walk(origin_of(tensor).node)
        self.layers += dict.fromkeys(
            node.outbound_layer for node in self.nodes if node.outbound_layer not in known
        )

    def replay(
        self, inputs: Mapping[Node, Any], replace: Callable[[Any], Any] = lambda layer: layer
    ) -> list[Any]:
        """The outputs, given a tensor for each input's node, and a layer to call in place of each."""
        results = {node: [tensor] for node, tensor in inputs.items()}
        for node in self.nodes:
            if node not in results:

                def current(x: Any, node: Node = node) -> Any:
                    origin = node.origins.get(x) if is_symbolic_tensor(x) else None
                    return x if origin is None else _result(results, origin)

                given, args, kwargs = nest.map_structure(
                    current, (node.input_tensors, node.positional, node.arguments)
                )
                results[node] = nest.flatten(replace(node.outbound_layer)(given, *args, **kwargs))
        return [_result(results, origin) for origin in self.outputs]
