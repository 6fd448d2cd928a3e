"""A dictionary and a set that go by `is`, for objects whose `==` means something else."""

from collections.abc import Iterable, Iterator, MutableMapping, MutableSet
from typing import Any


class ObjectIdentityDictionary(MutableMapping[Any, Any]):
    def __init__(self) -> None:
        self._pairs: dict[int, tuple[Any, Any]] = {}

    def __getitem__(self, key: Any) -> Any:
        if id(key) not in self._pairs:
            raise KeyError(key)
        return self._pairs[id(key)][1]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._pairs[id(key)] = key, value

    def __delitem__(self, key: Any) -> None:
        del self._pairs[id(key)]

    def __iter__(self) -> Iterator[Any]:
        return (key for key, _ in self._pairs.values())

    def __len__(self) -> int:
        return len(self._pairs)


class ObjectIdentitySet(MutableSet[Any]):
    def __init__(self, *args: Iterable[Any]) -> None:
        self._items = {id(item): item for items in args for item in items}

    def __contains__(self, item: Any) -> bool:
        return id(item) in self._items

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._items.values()))

    def __len__(self) -> int:
        return len(self._items)

    def add(self, value: Any) -> None:
        self._items[id(value)] = value

    def discard(self, value: Any) -> None:
        self._items.pop(id(value), None)

    def update(self, items: Iterable[Any]) -> None:
        self._items.update((id(item), item) for item in items)

    def intersection(self, items: Iterable[Any]) -> "ObjectIdentitySet":
        return ObjectIdentitySet(item for item in items if item in self)

    def difference(self, items: Iterable[Any]) -> "ObjectIdentitySet":
        others = ObjectIdentitySet(items)
        return ObjectIdentitySet(item for item in self if item not in others)
