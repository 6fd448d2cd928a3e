"""Nested lists, tuples and dicts of values, flattened in TensorFlow's order: dict keys sorted."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any


def _attrs_fields(kind: type) -> Any:
    return getattr(kind, "__attrs_attrs__", None)


@functools.lru_cache(maxsize=256)
def _is_container(kind: type) -> bool:
    """Remembered because every step's fetches are walked, and testing against abstract classes is slow."""
    containers = (list, tuple, Mapping, range, collections.abc.MappingView)
    return issubclass(kind, containers) or bool(_attrs_fields(kind))


def is_sequence(o: Any) -> bool:
    return _is_container(o.__class__)


def is_nested(seq: Any) -> bool:
    return is_sequence(seq)


def children(structure: Any) -> list[Any]:
    if isinstance(structure, Mapping):
        return [structure[key] for key in sorted(structure)]
    if fields := _attrs_fields(type(structure)):
        return [getattr(structure, field.name) for field in fields]
    return list(structure)


def sequence_like(instance: Any, items: Iterable[Any]) -> Any:
    """A container of the same kind as `instance`, holding `items` in place of its children."""
    if isinstance(instance, Mapping):
        by_key = dict(zip(sorted(instance), items))
        factory = [instance.default_factory] if isinstance(instance, collections.defaultdict) else []
        mapping: Any = type(instance)
        return mapping(*factory, {key: by_key[key] for key in instance})
    if hasattr(instance, "_fields") or _attrs_fields(type(instance)):
        return type(instance)(*items)
    return type(instance)(items) if isinstance(instance, (list, tuple)) else list(items)


def _is_composite(value: Any) -> bool:
    """Such as a sparse tensor, which is made of several tensors."""
    return hasattr(type(value), "with_components")


def _expanded(structure: Any) -> Any:
    return map_structure(lambda leaf: leaf.components() if _is_composite(leaf) else leaf, structure)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    if expand_composites:
        structure = _expanded(structure)
    if not is_sequence(structure):
        return [structure]
    return [leaf for child in children(structure) for leaf in flatten(child)]


def _pack(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_sequence(structure):
        return next(leaves)
    return sequence_like(structure, [_pack(child, leaves) for child in children(structure)])


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    if expand_composites:
        parts = flatten_up_to(structure, pack_sequence_as(_expanded(structure), flat_sequence))
        pairs = zip(flatten(structure), parts)
        flat_sequence = [leaf.with_components(part) if _is_composite(leaf) else part for leaf, part in pairs]
    if (wanted := len(flatten(structure))) != len(flat_sequence):
        raise ValueError(
            f"Could not pack sequence. Structure had {wanted} elements, but flat_sequence had "
            f"{len(flat_sequence)} elements. Structure: {structure}, flat_sequence: {flat_sequence}."
        )
    return _pack(structure, iter(flat_sequence))


def _kind(container: Any) -> Any:
    if isinstance(container, Mapping):
        return Mapping
    return (type(container).__name__, container._fields) if hasattr(container, "_fields") else type(container)


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    if expand_composites:
        nest1, nest2 = _expanded(nest1), _expanded(nest2)

    def differ(error: type[Exception], how: str) -> Exception:
        return error(
            f"The two structures don't have the same nested structure: {how}.\n"
            f"First structure: {nest1}\nSecond structure: {nest2}"
        )

    pending = [(nest1, nest2)]
    while pending:
        first, second = pending.pop()
        if is_sequence(first) != is_sequence(second):
            raise differ(ValueError, "one has a sequence where the other has a single value")
        if not is_sequence(first):
            continue
        if check_types and _kind(first) != _kind(second):
            raise differ(TypeError, f"{type(first).__name__} against {type(second).__name__}")
        if check_types and isinstance(first, Mapping) and set(first) != set(second):
            raise differ(ValueError, f"the keys are {sorted(first)} and {sorted(second)}")
        firsts, seconds = children(first), children(second)
        if len(firsts) != len(seconds):
            raise differ(ValueError, f"{len(firsts)} elements against {len(seconds)}")
        pending.extend(zip(firsts, seconds))


def map_structure(
    func: Callable[..., Any], *structure: Any, check_types: bool = True, expand_composites: bool = False
) -> Any:
    if expand_composites:
        mapped = map_structure(func, *map(_expanded, structure), check_types=check_types)
        return pack_sequence_as(structure[0], flatten(mapped), expand_composites=True)
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    return _pack(structure[0], iter([func(*leaves) for leaves in zip(*map(flatten, structure))]))


def flatten_up_to(shallow_tree: Any, input_tree: Any, check_types: bool = False) -> list[Any]:
    """The parts of `input_tree` that stand where `shallow_tree` has its leaves."""
    if check_types:
        assert_shallow_structure(shallow_tree, input_tree)
    if not is_sequence(shallow_tree):
        return [input_tree]
    if not is_sequence(input_tree):
        raise TypeError(f"Expected a sequence like {shallow_tree}, but got {input_tree}.")
    are_mappings = isinstance(shallow_tree, Mapping) and isinstance(input_tree, Mapping)
    if are_mappings and len(shallow_tree) == len(input_tree) and set(shallow_tree) != set(input_tree):
        raise ValueError(f"The keys differ: {sorted(shallow_tree)} against {sorted(input_tree)}.")
    shallow, deep = children(shallow_tree), children(input_tree)
    if len(shallow) != len(deep):
        raise ValueError(
            f"The two structures don't have the same sequence length: {len(deep)} against {len(shallow)}."
        )
    return [leaf for pair in zip(shallow, deep) for leaf in flatten_up_to(*pair)]


def map_structure_up_to(
    shallow_tree: Any, func: Callable[..., Any], *inputs: Any, check_types: bool = False
) -> Any:
    parts = zip(*(flatten_up_to(shallow_tree, tree, check_types) for tree in inputs))
    return _pack(shallow_tree, iter([func(*leaves) for leaves in parts]))


def assert_shallow_structure(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> None:
    """Raises unless `input_tree` is `shallow_tree` with anything in place of its leaves."""
    flatten_up_to(shallow_tree, input_tree)
    if is_sequence(shallow_tree):
        if check_types and _kind(shallow_tree) != _kind(input_tree):
            raise TypeError(f"Expected a sequence of the type of {shallow_tree}, but got {input_tree}.")
        if isinstance(shallow_tree, Mapping) and set(shallow_tree) != set(input_tree):
            raise ValueError(f"The keys differ: {sorted(shallow_tree)} against {sorted(input_tree)}.")
        for pair in zip(children(shallow_tree), children(input_tree)):
            assert_shallow_structure(*pair, check_types)


def flatten_dict_items(dictionary: Mapping[Any, Any]) -> dict[Any, Any]:
    """Pairs each leaf of a nested key with the leaf of its value."""
    flat = {}
    for keys, values in dictionary.items():
        for key, value in zip(flatten(keys), flatten(values) if is_sequence(keys) else [values], strict=True):
            if key in flat:
                raise ValueError(f"Could not flatten dictionary: the key {key} is not unique.")
            flat[key] = value
    return flat
