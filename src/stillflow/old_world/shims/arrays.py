"""NumPy's functions as they were."""

import functools
import math  # noqa: F401
import warnings  # noqa: F401
from collections.abc import Iterator, ValuesView
from typing import Any

import numpy as np

NINF = -np.inf


def _ragged(items: Any) -> np.ndarray:
    """An array of objects, with as many axes as the items agree on."""
    try:
        return np.array(items, dtype=object)
    except (ValueError, NotImplementedError):
        return np.fromiter(items, dtype=object, count=len(items))


def _or_ragged(error: Exception, items: Any, dtype: Any) -> np.ndarray:
    """Symbolic tensors refuse to be arrays, but a list of them made an array of objects too."""
    has_tensors = isinstance(error, NotImplementedError) and isinstance(items, (list, tuple))
    if dtype is not None or not (has_tensors or "inhomogeneous" in str(error)):
        raise error
    return _ragged(items)


def _wrapped(values: np.ndarray, dtype: Any) -> np.ndarray:
    """An integer that a narrow type cannot hold wrapped round, so -1 was a uint8's 255."""
    return (values if values.dtype.kind in "iu" else np.array(values.tolist(), np.int64)).astype(dtype)


def array(object: Any, dtype: Any = None, copy: Any = True, *more: Any, **options: Any) -> np.ndarray:
    """`copy=False` meant no copy if possible."""
    try:
        return np.array(object, dtype, *more, copy=copy or None, **options)
    except OverflowError:
        return _wrapped(np.array(object, None, *more, **options), dtype)
    except (ValueError, NotImplementedError) as error:
        return _or_ragged(error, object, dtype)


def asarray(a: Any, dtype: Any = None, *more: Any, **options: Any) -> np.ndarray:
    try:
        return np.asarray(a, dtype, *more, **options)
    except OverflowError:
        return _wrapped(np.asarray(a, None, *more, **options), dtype)
    except (ValueError, NotImplementedError) as error:
        return _or_ragged(error, a, dtype)


def shape(a: Any) -> Any:
    return a.shape if hasattr(a, "shape") else asarray(a).shape


def reshape(a: Any, newshape: Any = None, *more: Any, **options: Any) -> Any:
    return np.reshape(a, options.pop("shape", newshape), *more, **options)


def save(file: Any, arr: Any, *more: Any, **options: Any) -> None:
    np.save(file, asarray(arr) if isinstance(arr, (list, tuple)) else arr, *more, **options)


def fromstring(string: Any, dtype: Any = float, count: int = -1, sep: str = "") -> np.ndarray:
    if sep:
        return np.fromstring(string, dtype, count, sep=sep)
    data = string.encode(errors="surrogateescape") if isinstance(string, str) else string
    return np.frombuffer(data, dtype, count).copy()


def linspace(start: Any, stop: Any, num: Any = 50, *more: Any, **options: Any) -> Any:
    """Single-precision ends gave double precision."""
    start, stop = (np.float64(end) if isinstance(end, np.floating) else end for end in (start, stop))
    return np.linspace(start, stop, int(num), *more, **options)


def _joined(join: Any, *arguments: Any, **options: Any) -> np.ndarray:
    return join(*(list(x) if isinstance(x, (Iterator, ValuesView)) else x for x in arguments), **options)


stack, hstack, vstack = (functools.partial(_joined, join) for join in (np.stack, np.hstack, np.vstack))


class _Casts:
    def __getitem__(self, dtype: Any) -> Any:
        return lambda values: np.array(values, dtype)


cast = _Casts()


def asscalar(a: Any) -> Any:
    return a.item()


def asfarray(a: Any, dtype: Any = np.float64) -> np.ndarray:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> np.ndarray:
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


def tostring(self: np.ndarray, order: Any = "C") -> bytes:
    return self.tobytes(order)


def as_float(self: np.ndarray) -> float:
    """Until NumPy 2.4, an array of one element was a number whatever its rank."""
    return float(self.item() if self.size == 1 else self)


def as_int(self: np.ndarray) -> int:
    return int(self.item() if self.size == 1 else self)


def itemset(self: np.ndarray, *index_and_value: Any) -> None:
    *parts, value = index_and_value
    index = parts[0] if len(parts) == 1 else tuple(parts)
    (self if isinstance(index, tuple) else self.flat)[index] = value
