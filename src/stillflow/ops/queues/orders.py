"""The orders in which a queue gives out what it holds."""

import collections
import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol


class Order(Protocol):
    def __len__(self) -> int: ...

    def extend(self, items: Iterable[Any], /) -> None: ...

    def take(self, count: int) -> list[Any]: ...

    def give_back(self, items: Sequence[Any]) -> None:
        """Undoes a `take`."""


class FirstInFirstOut(collections.deque[Any]):
    def take(self, count: int) -> list[Any]:
        return [self.popleft() for _ in range(count)]

    def give_back(self, items: Sequence[Any]) -> None:
        self.extendleft(reversed(items))


class Shuffled(list[Any]):
    def __init__(self, words: Iterator[int]) -> None:
        self._words = words

    def take(self, count: int) -> list[Any]:
        taken = []
        for word in itertools.islice(self._words, count):
            chosen = word % len(self)
            taken.append(self[chosen])
            self[chosen] = self[-1]
            self.pop()
        return taken

    def give_back(self, items: Sequence[Any]) -> None:
        self.extend(items)


class LowestFirst:
    """Elements by their first component, and those that tie in the order of their arrival."""

    def __init__(self) -> None:
        self._heap: list[Any] = []
        self._arrivals = itertools.count()

    def __len__(self) -> int:
        return len(self._heap)

    def extend(self, items: Iterable[Any]) -> None:
        for element in items:
            heapq.heappush(self._heap, (int(element[0][0]), next(self._arrivals), element))

    def take(self, count: int) -> list[Any]:
        return [heapq.heappop(self._heap)[2] for _ in range(count)]

    give_back = extend
