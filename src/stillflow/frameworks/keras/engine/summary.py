"""The table that `Model.summary` prints."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from stillflow.frameworks.keras.backend.arrays import count_params

_HEADINGS = ("Layer (type)", "Output Shape", "Param #", "Connected to")
# For a chain of layers, and for any other graph: the width, and where in it the columns end.
_CHAIN_LAYOUT = 65, (0.45, 0.85, 1.0)
_GRAPH_LAYOUT = 98, (0.33, 0.55, 0.67, 1.0)


def _is_chain(model: Any) -> bool:
    if not model._is_graph_network or model._is_sequential:
        return True
    nodes = model._topology.nodes
    readers = collections.Counter(origin.node for node in nodes for origin in node.origins.values())
    forks = any(count > 1 for count in readers.values()) or any(len(node.origins) > 1 for node in nodes)
    return not forks and len(nodes) == len(model._topology.layers) and len(model.inputs) == 1


def _row(cells: Sequence[Any], ends: Sequence[int]) -> str:
    row = ""
    for cell, end in zip(cells, ends):
        row = f"{row[:-1] + ' ' if row else ''}{cell}"[:end].ljust(end)
    return row


def _layer_rows(layer: Any, nodes: set[Any]) -> list[tuple[Any, ...]]:
    origins = [origin for node in layer.inbound_nodes if node in nodes for origin in node.origins.values()]
    first, *more = [f"{x.layer.name}[{x.node_index}][{x.tensor_index}]" for x in origins] or [""]
    count = layer.count_params() if layer.built else "0 (unused)"
    title = f"{layer.name} ({type(layer).__name__})"
    return [
        (title, getattr(layer, "output_shape", "multiple"), count, first),
        *(("", "", "", x) for x in more),
    ]


def lines(model: Any, width: int | None, positions: Any) -> Iterator[str]:
    usual_width, usual_positions = _CHAIN_LAYOUT if _is_chain(model) else _GRAPH_LAYOUT
    width, positions = width or usual_width, positions or usual_positions
    ends = [int(width * x) if positions[-1] <= 1 else x for x in positions][: len(usual_positions)]
    nodes = set(model._topology.nodes if model._is_graph_network else ())
    yield from (f'Model: "{model.name}"', "_" * width, _row(_HEADINGS, ends))
    for layer, rule in zip(model.layers, itertools.chain("=", itertools.repeat("_"))):
        yield rule * width
        yield from (_row(cells, ends) for cells in _layer_rows(layer, nodes)[: None if len(ends) > 3 else 1])
    trainable, fixed = (
        sum(map(count_params, x)) for x in (model.trainable_weights, model.non_trainable_weights)
    )
    yield "=" * width
    yield f"Total params: {trainable + fixed:,}"
    yield f"Trainable params: {trainable:,}"
    yield f"Non-trainable params: {fixed:,}"
    yield "_" * width
