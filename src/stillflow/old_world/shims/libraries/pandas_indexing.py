"""Indexing as in pandas 0.25: integers as positions, types that widen, and writes that reach the frame.

Since pandas 3 a column is a copy, so `frame["a"][0] = 1` changes nothing. Here a column or a row remembers
where it came from, and is written back.
"""

import contextlib
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_integer, is_list_like, is_numeric_dtype, is_scalar

from stillflow.old_world.shims.libraries import pandas as methods

_ORIGIN = "_stillflow_origin"
_PARTS_ARE_COPIES = int(pd.__version__.partition(".")[0]) >= 3


def _remembering(found: Any, holder: Any, key: Any) -> Any:
    if _PARTS_ARE_COPIES and isinstance(found, pd.Series):
        vars(found)[_ORIGIN] = holder, key
    return found


def _is_still_part(series: Any, holder: Any, key: Any) -> bool:
    """Not if the frame has been given other values there since."""
    try:
        return series.equals(holder[key])
    except LookupError:
        return False


@contextlib.contextmanager
def _written_back(table: Any) -> Iterator[None]:
    origin = vars(table).get(_ORIGIN)
    is_part, length = origin is not None and _is_still_part(table, *origin), len(table)
    yield
    if origin and is_part and len(table) == length:
        holder, key = origin
        holder[key] = table if isinstance(holder, pd.DataFrame) else table.to_numpy()


def _widened(series: Any, value: Any) -> Any:
    kind = np.asarray(np.nan if value is None else value).dtype
    are_numbers = isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf" and kind.kind in "iuf"
    return series.astype(np.promote_types(series.dtype, kind) if are_numbers else object)


def _assign(table: Any, holder: Any, key: Any, value: Any) -> None:
    """A column took whatever type the new value needed."""
    with _written_back(table):
        try:
            holder[key] = value
            return
        except TypeError as error:
            if "Invalid value" not in str(error):
                raise
        if table.ndim == 1:
            table._update_inplace(_widened(table, value))
        else:
            places = pd.Series(np.arange(table.shape[1]), table.columns)
            by_label = holder.name in ("loc", "at")
            chosen = (places.loc if by_label else places.iloc)[key[1]] if isinstance(key, tuple) else places
            is_row = np.ndim(chosen) == 1 and np.shape(value) == np.shape(chosen)
            for at, place in enumerate(np.atleast_1d(chosen)):
                table.isetitem(place, _widened(table.iloc[:, place], list(value)[at] if is_row else value))
        holder[key] = value


def column(self: Any, key: Any) -> Any:
    return _remembering(self[key], self, key)


def attribute(self: Any, name: str) -> Any:
    return _remembering(self.__getattr__(name), self, name)


def item(self: Any, key: Any) -> Any:
    try:
        return self[key]
    except KeyError:
        if is_position(key, self.index):
            return self.iloc[key]
        if (found := with_missing_labels(self, key)) is None:
            raise
        return found


def set_item(self: Any, key: Any, value: Any) -> None:
    _assign(self, self.iloc if len(self) and is_position(key, self.index) else self, key, value)


def located(self: Any, key: Any) -> Any:
    try:
        found = self[key]
    except KeyError:
        if self.name != "loc" or (found := with_missing_labels(self.obj, key)) is None:
            raise
        return found
    # A row of objects was put together from columns of several types, and so was a copy.
    is_row = self.obj.ndim == 2 and is_scalar(key) and getattr(found, "dtype", object) != object  # noqa: E721
    return _remembering(found, self, key) if is_row else found


def set_located(self: Any, key: Any, value: Any) -> None:
    _assign(self.obj, self, key, value)


def _reaching_frame(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: Any, *arguments: Any, inplace: bool = False, **options: Any) -> Any:
        changed = method(self, *arguments, **options)
        if not inplace:
            return changed
        with _written_back(self):
            return self._update_inplace(changed)

    return call


fillna, replace = map(_reaching_frame, (methods.fillna, methods.replace))
clip, interpolate, mask, where = (
    _reaching_frame(getattr(pd.Series, name)) for name in ("clip", "interpolate", "mask", "where")
)


def _in_place(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(self: Any, other: Any) -> Any:
        with _written_back(self):
            return operation(self, other)

    return apply


iadd, isub, imul, itruediv = map(_in_place, (operator.iadd, operator.isub, operator.imul, operator.itruediv))


def to_numpy(self: Any, *arguments: Any, **options: Any) -> Any:
    return _writable(self, lambda: self.to_numpy(*arguments, **options))


def _unshare(table: Any) -> bool:
    """What was a copy, such as the result of `drop`, now shares its memory until pandas itself writes to it.

    A column or a row goes on sharing with its own frame. This says whether anything was copied.
    """
    holder, key = vars(table).get(_ORIGIN, (table, None))
    owner = holder if isinstance(holder, (pd.DataFrame, pd.Series)) else holder.obj
    if not any(_is_shared(block, owner.ndim) for block in owner._mgr.blocks):
        return False
    is_part = owner is not table and _is_still_part(table, holder, key)
    owner._update_inplace(owner.copy())
    if owner is not table:
        table._update_inplace(holder[key] if is_part else table.copy())
    return True


def _is_shared(block: Any, ndim: int) -> bool:
    others = (reference() for reference in block.refs.referenced_blocks) if block.refs.has_reference() else ()
    return any(other is not None and other is not block and other.ndim >= ndim for other in others)


def _writable(table: Any, read: Callable[[], Any]) -> Any:
    array = read()
    if not isinstance(array, np.ndarray) or array.flags.writeable:
        return array
    if _unshare(table):
        array = read()
    try:
        array.flags.writeable = True
    except ValueError:
        return array.copy()
    return array


values = property(lambda table: _writable(table, lambda: table.values))


def is_position(key: Any, labels: pd.Index) -> bool:
    """An integer was a position wherever the labels were not numbers."""
    if isinstance(key, slice):
        parts: Any = [end for end in (key.start, key.stop) if end is not None]
    else:
        parts = [key] if is_integer(key) else key if isinstance(key, (list, range, np.ndarray)) else []
    return (
        len(parts) > 0
        and is_integer(parts[0])
        and not is_numeric_dtype(labels)
        and not isinstance(labels, pd.MultiIndex)
        and labels.inferred_type not in ("integer", "mixed-integer", "categorical", "interval")
    )


def with_missing_labels(table: Any, key: Any) -> Any:
    """Labels that were not there gave NaN, as long as one was. None if that is not the case."""
    keys = key if isinstance(key, tuple) and table.ndim == 2 else (key,)
    grown = table
    for axis, labels in enumerate(keys):
        if is_list_like(labels) and not isinstance(labels, tuple) and np.asarray(labels).dtype != bool:
            wanted, present = pd.Index(labels), table.axes[axis]
            if not present.is_unique or not wanted.isin(present).any():
                return None
            if len(missing := wanted[~wanted.isin(present)].unique()):
                grown = grown.reindex(present.append(missing), axis=axis)
    return None if grown is table else grown.loc[key]


class _Mixed:
    """`.ix`: by label, or else by position."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def _indexer_and_key(self, key: Any) -> tuple[Any, Any]:
        table = self._table
        is_pair = isinstance(key, tuple) and table.ndim == 2
        keys = list(key) if is_pair else [key]
        by_position = [is_position(each, labels) for each, labels in zip(keys, table.axes)]
        if not any(by_position):
            return table.loc, key
        for axis, (each, labels) in enumerate(zip(keys, table.axes)):
            if not by_position[axis]:
                found = pd.Series(np.arange(len(labels)), labels).loc[each]
                keys[axis] = found.to_numpy() if isinstance(found, pd.Series) else found
        return table.iloc, tuple(keys) if is_pair else keys[0]

    def __getitem__(self, key: Any) -> Any:
        return located(*self._indexer_and_key(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        set_located(*self._indexer_and_key(key), value)


ix = property(_Mixed)


def get_value(self: Any, *labels: Any, takeable: bool = False) -> Any:
    return (self.iat if takeable else self.at)[labels if self.ndim == 2 else labels[0]]


def set_value(self: Any, *labels_and_value: Any, takeable: bool = False) -> Any:
    *labels, value = labels_and_value
    set_located(self.iat if takeable else self.at, tuple(labels) if self.ndim == 2 else labels[0], value)
    return self


def lookup(self: Any, row_labels: Any, col_labels: Any) -> np.ndarray:
    return np.array([self.at[pair] for pair in zip(row_labels, col_labels, strict=True)])
