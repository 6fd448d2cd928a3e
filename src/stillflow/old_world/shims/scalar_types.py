"""NumPy 1's questions about scalar types."""

from collections.abc import Iterable
from typing import Any

import numpy as np

_WIDEST = {"i": np.int64, "u": np.uint64, "f": np.longdouble, "c": np.clongdouble}
_KINDS = "buifcSUVO"
"""From the lowest kind to the highest."""


def obj2sctype(rep: Any, default: Any = None) -> Any:
    if isinstance(rep, type) and issubclass(rep, np.generic):
        return rep
    try:
        return rep.dtype.type if isinstance(rep, np.ndarray) else np.dtype(rep).type
    except (TypeError, ValueError):
        return default


def issctype(rep: Any) -> bool:
    return isinstance(rep, (type, np.dtype)) and obj2sctype(rep) not in (None, np.object_)


def sctype2char(sctype: Any) -> str:
    if (found := obj2sctype(sctype)) is None:
        raise ValueError("unrecognized type")
    return np.dtype(found).char


def maximum_sctype(t: Any) -> Any:
    found = obj2sctype(t)
    return t if found is None else _WIDEST.get(np.dtype(found).kind, found)


def issubclass_(arg1: Any, arg2: Any) -> bool:
    return isinstance(arg1, type) and issubclass(arg1, arg2)


def find_common_type(array_types: Iterable[Any], scalar_types: Iterable[Any]) -> np.dtype | None:
    """Scalars count only if they are of a higher kind than the arrays."""
    groups = [[np.dtype(x) for x in group] for group in (array_types, scalar_types)]
    common = [np.result_type(*group) for group in groups if group]
    if len(common) == 2 and _KINDS.find(common[1].kind) > _KINDS.find(common[0].kind):
        return np.result_type(*common)
    return next(iter(common), None)
