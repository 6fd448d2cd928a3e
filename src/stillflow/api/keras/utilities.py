"""Small helpers for preparing data, and for drawing a model."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.base.arguments import not_supported


def to_categorical(y: Any, num_classes: int | None = None, dtype: Any = "float32") -> np.ndarray:
    classes = np.array(y, int)
    if classes.ndim > 1 and classes.shape[-1] == 1:
        classes = classes[..., 0]
    rows = np.zeros((*classes.shape, num_classes or classes.max() + 1), dtype)
    np.put_along_axis(rows, classes[..., None], 1, -1)
    return rows


def normalize(x: Any, axis: int = -1, order: Any = 2) -> np.ndarray:
    norms = np.linalg.norm(x, order, axis, keepdims=True)
    return x / np.where(norms == 0, 1, norms)


def pad_sequences(
    sequences: Sequence[Any],
    maxlen: int | None = None,
    dtype: Any = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: Any = 0.0,
) -> np.ndarray:
    for name, side in (("Padding", padding), ("Truncating", truncating)):
        if side not in ("pre", "post"):
            raise ValueError(f'{name} type "{side}" not understood. Use "pre" or "post".')
    if not hasattr(sequences, "__len__") or not all(hasattr(row, "__len__") for row in sequences):
        raise ValueError("`sequences` must be a list of iterables, with one for each example.")
    length = max(map(len, sequences), default=0) if maxlen is None else maxlen
    step_shape = next((np.shape(row)[1:] for row in sequences if len(row)), ())
    padded = np.full((len(sequences), length, *step_shape), value, dtype)
    for target, row in zip(padded, sequences):
        if count := min(len(row), length):
            target[_end(count, padding == "pre")] = row[_end(count, truncating == "pre")]
    return padded


def _end(count: int, last: bool) -> slice:
    return slice(-count, None) if last else slice(count)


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
