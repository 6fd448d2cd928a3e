"""Carries `Portable` objects, with their sharing and ownership, into and out of compiled code."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from stillflow.graph.kernel import Array, Portable


class _Entry(NamedTuple):
    kind: type[Portable]
    description: Hashable
    shapes: tuple[Any, ...]
    related: tuple[tuple[str, int], ...]


class Layout(NamedTuple):
    """Everything about some objects but the contents of their arrays. `roots` indexes `entries`."""

    entries: tuple[_Entry, ...]
    roots: tuple[int | None, ...]

    def most_rows(self) -> int | None:
        return max((shape[0] for entry in self.entries for shape in entry.shapes if shape), default=None)


def pack(
    roots: Sequence[Any], first: Sequence[Portable] = (), padded: bool = False
) -> tuple[list[Portable], Layout, list[Array]]:
    """Every object reachable from `roots`, after those in `first`, with their layout and arrays."""
    objects = list(first)

    def index_of(item: Portable) -> int:
        if item not in objects:
            objects.append(item)
        return objects.index(item)

    positions = tuple(None if root is None else index_of(root) for root in roots)
    entries, arrays = [], []
    for item in objects:  # grows as owned objects are found
        description, its_arrays = item.pack(padded)
        related = tuple((name, index_of(other)) for name, other in item.related().items())
        entries.append(_Entry(type(item), description, tuple(array.shape for array in its_arrays), related))
        arrays += its_arrays
    return objects, Layout(tuple(entries), positions), arrays


def unpack(
    k: Any, layout: Layout, arrays: Sequence[Array], into: Sequence[Portable] = ()
) -> tuple[list[Portable], list[Any]]:
    """The objects and the roots among them. The first ones take the place of the state of `into`."""
    remaining = iter(arrays)
    objects = [x.kind.unpack(k, x.description, [next(remaining) for _ in x.shapes]) for x in layout.entries]
    for index, existing in enumerate(into):
        vars(existing).update(vars(objects[index]))
        objects[index] = existing
    for item, entry in zip(objects, layout.entries):
        item.related().update((name, objects[index]) for name, index in entry.related)
    return objects, [None if index is None else objects[index] for index in layout.roots]
