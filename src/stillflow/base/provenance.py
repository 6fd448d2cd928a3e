"""Where the data in a run came from, which travels with it through queues, batches and datasets."""

import itertools
from collections.abc import Iterable
from typing import TypeAlias

from stillflow.base.text import as_text

Source: TypeAlias = tuple[bytes, str, int]
"""A path, a unit and a number: "record" from 0, "line" from 1, or "" for the whole file."""
Sources: TypeAlias = tuple[Source, ...]

MOST_SOURCES = 1024
_MOST_SHOWN = 3


def whole_file(path: bytes) -> Sources:
    return ((path, "", 0),)


def joined(parts: Iterable[Sources]) -> Sources:
    return tuple(itertools.islice(itertools.chain.from_iterable(parts), MOST_SOURCES))


def describe(sources: Sources) -> str:
    names = [f"{unit} {number} of " * bool(unit) + as_text(path) for path, unit, number in sources]
    names = list(dict.fromkeys(names))
    rest = len(names) - _MOST_SHOWN
    return ", ".join(names[:_MOST_SHOWN]) + f" and {rest} more" * (rest > 0)
