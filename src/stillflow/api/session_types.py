"""The classes that libraries have taught `Session.run` to fetch and feed."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from stillflow.api import fetch_keys
from stillflow.base import nest
from stillflow.graph.composite import Composite
from stillflow.graph.graph import Graph
from stillflow.graph.operand import Operand
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


class _Conversion(NamedTuple):
    fetch: Callable[[Any], tuple[Sequence[Any], Callable[[list[Any]], Any]]]
    feed: Callable[[Any, Any], Sequence[tuple[Any, Any]]] | None
    feed_for_partial_run: Callable[[Any], Sequence[Any]] | None


CONVERSIONS: dict[type, _Conversion] = {}


def register_session_run_conversion_functions(
    tensor_type: type,
    fetch_function: Any,
    feed_function: Any = None,
    feed_function_for_partial_run: Any = None,
) -> None:
    """`fetch_function` gives what to fetch in an object's place, and a function of the list of its values."""
    if any(issubclass(known, tensor_type) for known in (*CONVERSIONS, Tensor, Operation)):
        raise ValueError(f"{tensor_type} has already been registered so ignore it.")
    CONVERSIONS[tensor_type] = _Conversion(fetch_function, feed_function, feed_function_for_partial_run)
    _conversion_for.cache_clear()


@functools.lru_cache(maxsize=256)
def _conversion_for(kind: Any) -> _Conversion | None:
    return next((CONVERSIONS[known] for known in reversed(CONVERSIONS) if issubclass(kind, known)), None)


def plain_fetches(fetches: Any) -> tuple[Any, Callable[[Any], Any]]:
    """What to fetch, and the function that makes the user's result of its values."""
    if fetch_keys.needs_listing(fetches):
        plain, inner = plain_fetches(fetch_keys.listed(fetches))
        return plain, lambda values: fetch_keys.keyed(fetches, inner(values))
    leaves = nest.flatten(fetches)
    conversions = [_conversion_for(leaf.__class__) for leaf in leaves]
    if not any(conversions):
        return fetches, lambda values: values
    pairs = [found.fetch(x) if found else ([x], itemgetter(0)) for found, x in zip(conversions, leaves)]

    def assemble(values: list[Any]) -> Any:
        return nest.pack_sequence_as(fetches, [join(part) for (_, join), part in zip(pairs, values)])

    return [list(parts) for parts, _ in pairs], assemble


def plain_feeds(feed_dict: Any) -> Any:
    if not isinstance(feed_dict, Mapping):
        return feed_dict
    feeds: dict[Any, Any] = {}
    for key, value in feed_dict.items():
        found = _conversion_for(key.__class__)
        feeds.update(found.feed(key, value) if found and found.feed else [(key, value)])
    return feeds


def plain_feed_keys(keys: Any) -> Iterator[Any]:
    for key in () if keys is None else nest.flatten(keys):
        found = _conversion_for(key.__class__)
        yield from found.feed_for_partial_run(key) if found and found.feed_for_partial_run else [key]


class FetchHandler:
    """Tells which tensors and ops a run with these fetches would ask for."""

    def __init__(
        self, graph: Graph, fetches: Any, feeds: Mapping[Any, Any], feed_handles: Any = None
    ) -> None:
        leaves = nest.flatten(plain_fetches(fetches)[0])
        parts = (x for leaf in leaves for x in (leaf.components() if isinstance(leaf, Composite) else [leaf]))
        self._elements = [x for x in dict.fromkeys(map(graph.as_graph_element, parts)) if x not in feeds]

    def fetches(self) -> list[Tensor]:
        return [x for x in self._elements if isinstance(x, Tensor)]

    def targets(self) -> list[Operation]:
        return [x for x in self._elements if not isinstance(x, Operand)]
