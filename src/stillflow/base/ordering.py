"""A topological sort that keeps a given order where it can."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


def sources_first(sources: Mapping[T, Iterable[T]], rank: Callable[[T], int]) -> list[T]:
    """Otherwise by rank, which no two share. What is in or after a cycle is left out."""
    waiting, followers = {}, defaultdict(list)
    for member, members in sources.items():
        waiting[member] = len(unique := set(members))
        for source in unique:
            followers[source].append(member)
    ready = [(rank(member), member) for member, count in waiting.items() if not count]
    heapq.heapify(ready)
    ordered = []
    while ready:
        ordered.append(heapq.heappop(ready)[1])
        for follower in followers[ordered[-1]]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, (rank(follower), follower))
    return ordered
