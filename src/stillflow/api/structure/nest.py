"""Nested structures as `tf.data` sees them: tuples and dicts are structure, but a list is a value."""

from collections.abc import Callable, Mapping
from typing import Any

from stillflow.base import nest
from stillflow.graph.sparse_tensor import is_sparse


def is_sequence(seq: Any) -> bool:
    return isinstance(seq, (tuple, Mapping)) and not is_sparse(seq)


def flatten(structure: Any) -> list[Any]:
    if not is_sequence(structure):
        return [structure]
    return [leaf for child in nest.children(structure) for leaf in flatten(child)]


def map_structure(func: Callable[[Any], Any], structure: Any) -> Any:
    if not is_sequence(structure):
        return func(structure)
    return nest.sequence_like(structure, [map_structure(func, child) for child in nest.children(structure)])


def pack_sequence_as(structure: Any, flat_sequence: Any) -> Any:
    return nest.pack_sequence_as(map_structure(lambda leaf: None, structure), flat_sequence)


def _flatten_up_to(shallow_tree: Any, tree: Any) -> list[Any]:
    if not is_sequence(shallow_tree):
        return [tree]
    if not is_sequence(tree):
        raise TypeError(f"Expected a structure like {shallow_tree}, but got {tree}.")
    if isinstance(shallow_tree, Mapping) and set(shallow_tree) != set(tree):
        raise ValueError(f"The keys differ: {list(shallow_tree)} against {list(tree)}.")
    pairs = zip(nest.children(shallow_tree), nest.children(tree), strict=True)
    return [leaf for pair in pairs for leaf in _flatten_up_to(*pair)]


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any) -> Any:
    columns = [_flatten_up_to(shallow_tree, tree) for tree in inputs]
    return pack_sequence_as(shallow_tree, [func(*leaves) for leaves in zip(*columns)])
