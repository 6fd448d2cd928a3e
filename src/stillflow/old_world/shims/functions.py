"""Single functions that other libraries have removed or changed. Each imports its library when called."""

import collections
import functools
import itertools
import json
import os
import pkgutil
import random
import re
import sys
from collections.abc import Set
from typing import Any

from stillflow.old_world.python2.source import SourceFile

ArgSpec = collections.namedtuple("ArgSpec", "args varargs keywords defaults")


def getargspec(func: Any) -> ArgSpec:
    import inspect

    return ArgSpec(*inspect.getfullargspec(func)[:4])


@functools.wraps(random.sample)
def sample(population: Any, k: int, **options: Any) -> list[Any]:
    return random.sample(tuple(population) if isinstance(population, Set) else population, k, **options)


@functools.cache
def _is_plainly_python3(path: str | None) -> bool:
    return path is not None and os.path.isfile(path) and SourceFile(path).has_new_syntax


def split(pattern: Any, string: Any, maxsplit: int = 0, flags: int = 0) -> list[Any]:
    """Until Python 3.7 a separator did not split where it matched nothing.

    Python 2 code gets that. So does code with an optional group, such as `(\\W+)?`, which 3.7 breaks by
    putting `None` between all the letters.
    """
    separator, caller = re.compile(pattern, flags), sys._getframe(1).f_globals
    if not getattr(caller.get("__python2__"), "IS_PYTHON2", False):
        today = separator.split(string, maxsplit)
        is_broken = None in today and not all(map(re.Match.group, separator.finditer(string)))
        if not is_broken or _is_plainly_python3(caller.get("__file__")):
            return today
    pieces, start = [], 0
    for match in itertools.islice(filter(re.Match.group, separator.finditer(string)), maxsplit or None):
        pieces += [string[start : match.start()], *match.groups()]
        start = match.end()
    return [*pieces, string[start:]]


def load_yaml(stream: Any, Loader: Any = None) -> Any:
    import yaml

    return yaml.load(stream, Loader or yaml.FullLoader)


class _NumberEncoder(json.JSONEncoder):
    """Libraries gave a float64, which JSON takes, for many a statistic that is a float32 under NumPy 2."""

    def default(self, o: Any) -> Any:
        return float(o) if type(o).__name__ in ("float16", "float32") else super().default(o)


def dump_json(obj: Any, fp: Any, *, cls: Any = None, **options: Any) -> None:
    json.dump(obj, fp, cls=cls or _NumberEncoder, **options)


def json_text(obj: Any, *, cls: Any = None, **options: Any) -> str:
    return json.dumps(obj, cls=cls or _NumberEncoder, **options)


def set_plot_setting(settings: Any, key: str, value: Any) -> None:
    """A LaTeX preamble could be a list of lines."""
    is_lines = key in ("pgf.preamble", "text.latex.preamble") and isinstance(value, (list, tuple))
    settings[key] = "\n".join(value) if is_lines else value


def update_plot_settings(settings: Any, other: Any = (), /, **more: Any) -> None:
    for key, value in dict(other, **more).items():
        set_plot_setting(settings, key, value)


def compare_ssim(
    X: Any,
    Y: Any,
    win_size: int | None = None,
    gradient: bool = False,
    data_range: float | None = None,
    multichannel: bool = False,
    **options: Any,
) -> Any:
    """An image of floats was taken to run from -1 to 1."""
    similarity = pkgutil.resolve_name("skimage.metrics:structural_similarity")
    if data_range is None and X.dtype.kind == "f":
        data_range = 2
    options.setdefault("channel_axis", -1 if multichannel else None)
    return similarity(X, Y, win_size=win_size, gradient=gradient, data_range=data_range, **options)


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
