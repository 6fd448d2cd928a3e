"""The leaves of a nested structure, each with the keys, field names and positions that lead to it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from stillflow.base import nest
from stillflow.base.arguments import not_supported

Path = tuple[Any, ...]


def is_namedtuple(instance: Any, strict: bool = False) -> bool:
    """`strict` rules out the subclasses of named tuples."""
    is_named = isinstance(instance, tuple) and isinstance(getattr(instance, "_fields", None), tuple)
    return is_named and (not strict or type(instance).__base__ is tuple)


def keyed_children(structure: Any) -> list[tuple[Any, Any]]:
    children = nest.children(structure)
    if isinstance(structure, Mapping):
        return list(zip(sorted(structure), children))
    if fields := getattr(type(structure), "__attrs_attrs__", None):
        return [(field.name, child) for field, child in zip(fields, children)]
    return list(zip(structure._fields, children) if is_namedtuple(structure) else enumerate(children))


def yield_flat_paths(nest: Any, expand_composites: bool = False) -> Iterator[Path]:
    return (path for path, _ in flatten_with_tuple_paths(nest, expand_composites))


def flatten_with_tuple_paths(structure: Any, expand_composites: bool = False) -> list[tuple[Path, Any]]:
    if expand_composites:
        not_supported("expand_composites=True")
    if not nest.is_sequence(structure):
        return [((), structure)]
    return [
        ((key, *path), leaf)
        for key, child in keyed_children(structure)
        for path, leaf in flatten_with_tuple_paths(child)
    ]


def flatten_with_joined_string_paths(
    structure: Any, separator: str = "/", expand_composites: bool = False
) -> list[tuple[str, Any]]:
    pairs = flatten_with_tuple_paths(structure, expand_composites)
    return [(separator.join(map(str, path)), leaf) for path, leaf in pairs]


def flatten_with_tuple_paths_up_to(
    shallow_tree: Any, input_tree: Any, check_types: bool = True, expand_composites: bool = False
) -> list[tuple[Path, Any]]:
    nest.assert_shallow_structure(shallow_tree, input_tree, check_types)
    paths = yield_flat_paths(shallow_tree, expand_composites)
    return list(zip(paths, nest.flatten_up_to(shallow_tree, input_tree)))


def map_structure_with_tuple_paths_up_to(
    shallow_tree: Any, func: Callable[..., Any], *inputs: Any, **kwargs: Any
) -> Any:
    columns = [flatten_with_tuple_paths_up_to(shallow_tree, tree, **kwargs) for tree in inputs]
    results = [func(row[0][0], *(leaf for _, leaf in row)) for row in zip(*columns)]
    return nest.pack_sequence_as(shallow_tree, results)


def map_structure_with_tuple_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    return map_structure_with_tuple_paths_up_to(structure[0], func, *structure, **kwargs)


def map_structure_with_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    def with_joined_path(path: Path, *leaves: Any) -> Any:
        return func("/".join(map(str, path)), *leaves)

    return map_structure_with_tuple_paths(with_joined_path, *structure, **kwargs)


def get_traverse_shallow_structure(
    traverse_fn: Callable[[Any], Any], structure: Any, expand_composites: bool = False
) -> Any:
    """`traverse_fn` says whether to enter a structure: with one bool, or with one for each child."""
    if expand_composites:
        not_supported("expand_composites=True")
    answer = traverse_fn(structure)
    if not nest.is_sequence(structure) or isinstance(answer, bool):
        if not isinstance(answer, bool):
            raise TypeError(f"traverse_fn must give a bool for the leaf {structure!r}, not {answer!r}.")
        if not answer or not nest.is_sequence(structure):
            return answer
        entered = [True] * len(nest.children(structure))
    else:
        entered = nest.children(answer) if nest.is_sequence(answer) else [answer]
        if not all(isinstance(each, bool) for each in entered):
            raise TypeError(f"traverse_fn must give a bool, or one for each child, not {answer!r}.")
        nest.assert_shallow_structure(answer, structure)
    pairs = zip(entered, nest.children(structure))
    parts = [enters and get_traverse_shallow_structure(traverse_fn, child) for enters, child in pairs]
    return nest.sequence_like(structure, parts)
