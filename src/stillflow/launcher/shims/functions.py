"""Single functions that other libraries have removed or changed. Each imports its library when called."""

import collections
import itertools
import random
import re
from collections.abc import Set
from typing import Any

ArgSpec = collections.namedtuple("ArgSpec", "args varargs keywords defaults")


def getargspec(func: Any) -> ArgSpec:
    import inspect

    return ArgSpec(*inspect.getfullargspec(func)[:4])


def sample(population: Any, k: int, **options: Any) -> list[Any]:
    return random.sample(tuple(population) if isinstance(population, Set) else population, k, **options)


def split(pattern: Any, string: Any, maxsplit: int = 0, flags: int = 0) -> list[Any]:
    """Until Python 3.7 an optional separator, such as `(\\W+)?`, did not split where it matched nothing."""
    separator = re.compile(pattern, flags)
    if separator.pattern[-1:] not in ("?", "*", b"?", b"*") or not separator.fullmatch(string[:0]):
        return separator.split(string, maxsplit)
    pieces, start = [], 0
    for match in itertools.islice(filter(re.Match.group, separator.finditer(string)), maxsplit or None):
        pieces += [string[start : match.start()], *match.groups()]
        start = match.end()
    return [*pieces, string[start:]]


def load_yaml(stream: Any, Loader: Any = None) -> Any:
    import yaml

    return yaml.load(stream, Loader or yaml.FullLoader)


def linear_assignment(X: Any) -> Any:
    """The cheapest pairing, as rows of a row and a column."""
    import numpy as np
    from scipy.optimize import linear_sum_assignment

    return np.column_stack(linear_sum_assignment(X))


def as_matrix(self: Any, columns: Any = None) -> Any:
    return (self if columns is None else self[list(columns)]).to_numpy()


whole_dataset = property(lambda dataset: dataset[()])


def attribute_value(attributes: Any, name: str) -> Any:
    """HDF5 text that was stored as bytes comes back as bytes, which Keras 2 goes on to decode."""
    import numpy as np

    value = attributes[name]
    # An empty list of names is stored without a type.
    if np.size(value) and (attributes.get_id(name).dtype.metadata or {}).get("vlen") is not bytes:
        return value
    encoded = np.strings.encode(np.asarray(value, str), "utf-8", "surrogateescape")
    return encoded if encoded.ndim else encoded.item()
