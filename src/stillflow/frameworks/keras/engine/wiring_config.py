"""A functional model's wiring as plain data, in which a tensor is `[layer name, call, output]`."""

import collections
import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from stillflow.api.implicit_session import get_value
from stillflow.base import nest
from stillflow.frameworks.keras.engine.inputs import InputLayer
from stillflow.frameworks.keras.engine.topology import unwrapped
from stillflow.frameworks.keras.layers import catalog
from stillflow.frameworks.layers.connectivity import KerasHistory, Node
from stillflow.graph.convert import is_tensor


def _first_call(layer: Any) -> int:
    """A functional model's node 0 is its own wiring, and not a call."""
    return int(getattr(layer, "_is_graph_network", False))


def _listed(references: Any, original: Any) -> Any:
    return references if nest.is_sequence(original) else [references]


def write(network: Any) -> dict[str, Any]:
    topology = network._topology
    members = {*topology.nodes, *network._entrances}
    calls = {layer: [node for node in layer.inbound_nodes if node in members] for layer in topology.layers}

    def refer(origin: KerasHistory) -> list[Any]:
        return [
            origin.layer.name,
            _first_call(origin.layer) + calls[origin.layer].index(origin.node),
            origin.tensor_index,
        ]

    def describe(node: Node) -> Any:
        def argument(x: Any) -> Any:
            return refer(node.origins[x]) if is_tensor(x) and x in node.origins else get_value(x)

        def source(x: Any) -> list[Any]:
            if x not in node.origins:
                raise ValueError(
                    f"Cannot save layer {node.outbound_layer.name}: its input {x} comes from no "
                    "tf.keras.Input. Make that tensor inside a Lambda layer, or save the weights alone."
                )
            return [*refer(node.origins[x]), nest.map_structure(argument, node.keywords())]

        return _listed(nest.map_structure(source, node.input_tensors), node.input_tensors)

    def ends(structure: Any, origins: list[KerasHistory]) -> Any:
        return _listed(nest.pack_sequence_as(structure, [refer(origin) for origin in origins]), structure)

    layers = [
        {
            "name": layer.name,
            **catalog.serialize(layer),
            "inbound_nodes": [] if isinstance(layer, InputLayer) else [describe(node) for node in nodes],
        }
        for layer, nodes in calls.items()
    ]
    return {
        "name": network.name,
        "layers": layers,
        "input_layers": ends(
            network._nested_inputs, [KerasHistory(node.outbound_layer, 0, 0) for node in network._entrances]
        ),
        "output_layers": ends(network._nested_outputs, topology.outputs),
    }


def _is_reference(value: Any) -> bool:
    return (
        isinstance(value, (list, tuple))
        and len(value) in (3, 4)
        and [type(part) for part in value[:3]] == [str, int, int]
    )


def _map_references(function: Callable[[Any], Any], value: Any) -> Any:
    if _is_reference(value):
        return function(value)
    if nest.is_sequence(value):
        return nest.sequence_like(value, [_map_references(function, x) for x in nest.children(value)])
    return value


class _NotYet(Exception):
    """A call needs the result of one that has not been made."""


def read(config: Mapping[str, Any], make_layer: Callable[[Any], Any]) -> tuple[Any, Any, list[Any]]:
    """Makes the layers and calls them. Gives the inputs, the outputs, and the results of all calls."""
    layers = {entry["name"]: make_layer(entry) for entry in config["layers"]}
    results = {
        name: [layer.output] if isinstance(layer, InputLayer) else [None] * _first_call(layer)
        for name, layer in layers.items()
    }
    waiting = {entry["name"]: collections.deque(entry["inbound_nodes"]) for entry in config["layers"]}

    def tensor(reference: Any) -> Any:
        name, call, output = reference[:3]
        if call >= len(results.get(name, ())):
            raise _NotYet(reference)
        return nest.flatten(results[name][call])[output]

    def make_call(name: str, description: Any) -> None:
        options: dict[str, Any] = {}
        _map_references(lambda reference: options.update(*reference[3:]), description)
        inputs, options = _map_references(tensor, (description, options))
        results[name].append(layers[name](unwrapped(inputs), **options))

    while left := sum(map(len, waiting.values())):
        for name, descriptions in waiting.items():
            with contextlib.suppress(_NotYet):
                while descriptions:
                    make_call(name, descriptions[0])
                    descriptions.popleft()
        if left == sum(map(len, waiting.values())):
            stuck = [name for name, descriptions in waiting.items() if descriptions]
            raise ValueError(f"Improper config format: nothing in it makes the inputs of the layers {stuck}.")
    inputs, outputs = (_map_references(tensor, config[key]) for key in ("input_layers", "output_layers"))
    return inputs, outputs, [x for x in nest.flatten(list(results.values())) if x is not None]
