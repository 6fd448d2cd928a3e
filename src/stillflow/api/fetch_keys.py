"""A dict of fetches may have any keys, such as tensors or other objects, while `nest` sorts keys."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from stillflow.base import nest


def _has_other_keys(structure: Any) -> bool:
    """Told by type: comparing two tensors would add a node to the graph."""
    return isinstance(structure, Mapping) and not all(type(key) is str for key in structure)


def needs_listing(fetches: Any) -> bool:
    if not nest.is_sequence(fetches):
        return False
    if type(fetches) in (list, tuple):
        return any(map(needs_listing, fetches))
    return _has_other_keys(fetches) or any(map(needs_listing, nest.children(fetches)))


def listed(fetches: Any) -> Any:
    """With a list of the values in place of each dict that has other keys than strings."""
    if _has_other_keys(fetches):
        return [listed(child) for child in fetches.values()]
    if nest.is_sequence(fetches):
        return nest.sequence_like(fetches, [listed(child) for child in nest.children(fetches)])
    return fetches


def keyed(fetches: Any, values: Any) -> Any:
    """The `values` of `listed(fetches)` in the form of `fetches`."""
    if _has_other_keys(fetches):
        factory = [fetches.default_factory] if isinstance(fetches, defaultdict) else []
        return type(fetches)(*factory, dict(zip(fetches, map(keyed, fetches.values(), values))))
    if nest.is_sequence(fetches):
        return nest.sequence_like(fetches, list(map(keyed, nest.children(fetches), nest.children(values))))
    return values
