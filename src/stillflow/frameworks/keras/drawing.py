"""Draws a model with Graphviz."""

import os
from typing import Any

from stillflow.base.arguments import not_supported


def model_to_dot(
    model: Any,
    show_shapes: bool = False,
    show_layer_names: bool = True,
    rankdir: str = "TB",
    expand_nested: bool = False,
    dpi: int = 96,
    subgraph: bool = False,
) -> Any:
    if expand_nested or subgraph:
        not_supported("Drawing the inside of nested models")
    import pydot

    dot = pydot.Dot(rankdir=rankdir, dpi=dpi)
    for layer in model._listed_layers() or model.layers:
        label = f"{layer.name}: " * show_layer_names + type(layer).__name__
        shapes = (
            f"\n{end}: {getattr(layer, f'{end}_shape', 'multiple')}"
            for end in ("input", "output")
            if show_shapes
        )
        dot.add_node(pydot.Node(str(id(layer)), label=f'"{label}{"".join(shapes)}"', shape="box"))
    for node in model._topology.nodes if model._is_graph_network else ():
        for origin in node.origins.values():
            dot.add_edge(pydot.Edge(str(id(origin.layer)), str(id(node.outbound_layer))))
    return dot


def plot_model(
    model: Any,
    to_file: Any = "model.png",
    show_shapes: bool = False,
    show_layer_names: bool = True,
    rankdir: str = "TB",
    expand_nested: bool = False,
    dpi: int = 96,
) -> None:
    dot = model_to_dot(model, show_shapes, show_layer_names, rankdir, expand_nested, dpi)
    dot.write(os.fspath(to_file), format=os.path.splitext(to_file)[1][1:] or "png")
