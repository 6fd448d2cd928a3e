"""The functions and methods of pandas 0.25."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_integer


def restore_object_strings() -> None:
    """For everyone, since a frame goes from hand to hand. Programs find text by `dtype == object`."""
    with contextlib.suppress(KeyError):
        pd.set_option("future.infer_string", False)


def as_matrix(self: Any, columns: Any = None) -> Any:
    return np.require((self if columns is None else self[list(columns)]).to_numpy(), requirements="W")


def append(
    self: Any, other: Any, ignore_index: bool = False, verify_integrity: bool = False, sort: Any = None
) -> Any:
    others = other if isinstance(other, (list, tuple)) else [other]
    if self.ndim == 2:
        if isinstance(other, (dict, pd.Series)):
            if not ignore_index and getattr(other, "name", None) is None:
                raise TypeError("Can only append a Series if ignore_index=True or if the Series has a name")
            row = pd.Series(other)
            new = sorted(row.index.difference(self.columns), key=lambda label: (type(label).__name__, label))
            others, sort = [row.to_frame().T.infer_objects()[[*row.index.drop(new), *new]]], False
        elif not all(isinstance(each, pd.DataFrame) for each in others):
            others = [pd.DataFrame(other)]
    joined = concat([self, *others], ignore_index=ignore_index, sort=sort)
    if verify_integrity and not joined.index.is_unique:
        raise ValueError("Indexes have overlapping values.")
    # The columns of an empty frame are objects, and took the type of what was added.
    return joined.infer_objects() if self.empty else joined


def iteritems(self: Any) -> Iterator[Any]:
    return self.items()


def sort(self: Any, columns: Any = None, **options: Any) -> Any:
    """A series was sorted in place, and a frame was not."""
    if self.ndim == 1:
        return self.sort_values(**{"inplace": True, **options})
    return self.sort_index(**options) if columns is None else self.sort_values(columns, **options)


def sort_index(self: Any, *more: Any, by: Any = None, **options: Any) -> Any:
    return self.sort_index(*more, **options) if by is None else self.sort_values(by, *more, **options)


def concat(objs: Any, *, join_axes: Any = None, sort: bool | None = None, **options: Any) -> Any:
    """Where the tables did not have the same labels along the other axis, those were sorted."""
    objs = objs if isinstance(objs, Mapping) else list(objs)
    tables = [each for each in (objs.values() if isinstance(objs, Mapping) else objs) if each is not None]
    other = 0 if options.get("axis") in (1, "columns") else 1
    if sort is None:
        labels = [each.axes[other] for each in tables if getattr(each, "ndim", 0) > other]
        labels = [each for each in labels if len(each)]
        sort = options.get("join") != "inner" and not all(each.equals(labels[0]) for each in labels)
    joined = pd.concat(objs, sort=sort, **options)
    return joined.reindex(join_axes[0], axis=other) if join_axes else joined


def mad(self: Any) -> Any:
    return (self - self.mean()).abs().mean()


def pct_change(self: Any, periods: int = 1, fill_method: str | None = "pad", **options: Any) -> Any:
    """Gaps were filled first."""
    filled = fillna(self, method=fill_method, limit=options.pop("limit", None)) if fill_method else self
    return filled.pct_change(periods, **options)


def ptp(self: Any) -> Any:
    return self.max() - self.min()


def clip_lower(self: Any, threshold: Any, **options: Any) -> Any:
    return self.clip(lower=threshold, **options)


def clip_upper(self: Any, threshold: Any, **options: Any) -> Any:
    return self.clip(upper=threshold, **options)


def fillna(
    self: Any,
    value: Any = None,
    method: str | None = None,
    axis: Any = None,
    inplace: bool = False,
    limit: Any = None,
) -> Any:
    if method is None:
        filled = self.fillna(value, axis=axis, limit=limit)
    else:
        fill = {"ffill": self.ffill, "pad": self.ffill, "bfill": self.bfill, "backfill": self.bfill}[method]
        filled = fill(axis=axis, limit=limit)
    return result(self, filled, inplace)


def result(table: Any, changed: Any, inplace: bool) -> Any:
    """Objects that had all become numbers were numbers. In place, today's pandas will not change a type."""
    changed = changed.infer_objects()
    return table._update_inplace(changed) if inplace else changed


def replace(self: Any, *arguments: Any, inplace: bool = False, **options: Any) -> Any:
    return result(self, self.replace(*arguments, **options), inplace)


def applymap(self: Any, func: Any) -> Any:
    return self.map(func)


def groupby(self: Any, by: Any = None, *more: Any, **options: Any) -> Any:
    """A list of one key named each group by a value, and not by a tuple. Empty categories were groups."""
    is_single = isinstance(by, list) and len(by) == 1 and len(self) != 1
    return self.groupby(by[0] if is_single else by, *more, **{"observed": False, **options})


def apply_to_groups(self: Any, func: Any, *more: Any, **options: Any) -> Any:
    """Each group had the columns of its key. Results that were indexed as their groups got no outer level."""
    if not callable(func) or "include_groups" in options:
        return self.apply(func, *more, **options)
    are_aligned = []

    def watched(group: Any) -> Any:
        found = func(group, *more, **options)
        are_aligned.append(isinstance(found, type(group)) and found.index.equals(group.index))
        return found

    has_keys_left_out = self.obj.ndim == 2 and self._selection is None
    joined = (self[list(self.obj.columns)] if has_keys_left_out else self).apply(watched)
    levels = joined.index.nlevels - self.obj.index.nlevels
    if not all(are_aligned) or levels <= 0:
        return joined
    joined = joined.droplevel(list(range(levels)))
    return joined.reindex(self.obj.index) if self.obj.index.is_unique else joined


def _by_name(func: Any) -> Any:
    if isinstance(func, dict):
        return {key: _by_name(each) for key, each in func.items()}
    if isinstance(func, (list, tuple)):
        return type(func)(map(_by_name, func))
    return func.__name__ if callable(func) and func in (np.median, np.std, np.var) else func


def aggregate(self: Any, func: Any = None, *more: Any, **options: Any) -> Any:
    """NumPy's statistics stood for those of pandas, which skip NaN and divide by n - 1."""
    return self.aggregate(_by_name(func), *more, **_by_name(options))


def transform(self: Any, func: Any, *more: Any, **options: Any) -> Any:
    return self.transform(_by_name(func), *more, **options)


def _over_numbers(name: str) -> Callable[..., Any]:
    def reduce(self: Any, *arguments: Any, **options: Any) -> Any:
        """Columns that had no such statistic were left out."""
        options = {key: value for key, value in options.items() if value is not None}
        try:
            return getattr(self, name)(*arguments, **options)
        except (TypeError, ValueError):
            if "numeric_only" in options:
                raise
        return getattr(self, name)(*arguments, **options, numeric_only=True)

    reduce.__name__ = name
    return reduce


corr, cov, kurt, mean, median, quantile, sem, skew, std, var = map(
    _over_numbers, ["corr", "cov", "kurt", "mean", "median", "quantile", "sem", "skew", "std", "var"]
)


def argmax(self: Any, axis: int = 0, skipna: bool = True) -> Any:
    """The label, and not the position."""
    return self.idxmax(axis, skipna)


def argmin(self: Any, axis: int = 0, skipna: bool = True) -> Any:
    return self.idxmin(axis, skipna)


def nonzero(self: Any) -> Any:
    return self.to_numpy().nonzero()


def ravel(self: Any, order: str = "C") -> Any:
    return as_matrix(self)


def reshape(self: Any, *shape: Any) -> Any:
    return as_matrix(self).reshape(*shape)


def replace_text(
    self: Any, pat: Any, repl: Any, n: int = -1, case: Any = None, flags: int = 0, regex: bool = True
) -> Any:
    """A pattern was a regular expression, unless it was one character."""
    is_literal = isinstance(pat, str) and len(pat) == 1 and case is None and not flags and not callable(repl)
    return self.replace(pat, repl, n, case, flags, regex and not is_literal)


def _read(
    read: Any,
    filepath_or_buffer: Any,
    delim_whitespace: bool = False,
    error_bad_lines: bool = True,
    warn_bad_lines: bool = True,
    squeeze: bool = False,
    **options: Any,
) -> Any:
    if not error_bad_lines:
        options["on_bad_lines"] = "warn" if warn_bad_lines else "skip"
    if delimiter := r"\s+" if delim_whitespace else options.pop("delimiter", None):
        options["sep"] = delimiter
    if options["sep"] == "\n":
        # No line holds one, so each line was a single field.
        options["sep"] = "\x1f"
    if is_integer(options.get("header")) and options["header"] < 0:
        options["header"] = None
    table = read(filepath_or_buffer, **options)
    return _in_nanoseconds(table.squeeze("columns") if squeeze else table)


def read_csv(filepath_or_buffer: Any, sep: Any = ",", **options: Any) -> Any:
    return _read(pd.read_csv, filepath_or_buffer, sep=sep, **options)


def read_table(filepath_or_buffer: Any, sep: Any = "\t", **options: Any) -> Any:
    return _read(pd.read_table, filepath_or_buffer, sep=sep, **options)


def _read_indexed(cls: type, path: Any, **options: Any) -> Any:
    options = {"index_col": 0, "header": 0 if cls is pd.DataFrame else None, **options}
    return read_csv(path, squeeze=cls is pd.Series, **options)


from_csv: Any = classmethod(_read_indexed)


def _in_nanoseconds(value: Any) -> Any:
    """Programs turn times into integers and divide by 10**9."""
    if isinstance(value, pd.DataFrame):
        for at in np.flatnonzero([dtype.kind == "M" for dtype in value.dtypes]):
            value.isetitem(at, _in_nanoseconds(value.iloc[:, at]))
        value.index = _in_nanoseconds(value.index)
    elif isinstance(value, pd.Series) and value.dtype.kind == "M":
        return value.dt.as_unit("ns")
    return value.as_unit("ns") if isinstance(value, (pd.DatetimeIndex, pd.Timestamp)) else value


def to_datetime(arg: Any, errors: str = "raise", **options: Any) -> Any:
    """Each text could have a format of its own."""
    if options.get("format") is None and "unit" not in options and np.asarray(arg).dtype.kind in "OU":
        options["format"] = "mixed"
    try:
        return _in_nanoseconds(
            pd.to_datetime(arg, errors="raise" if errors == "ignore" else errors, **options)
        )
    except (TypeError, ValueError):
        if errors != "ignore":
            raise
        return arg


def value_counts(values: Any, *more: Any, **options: Any) -> Any:
    return pd.Series(values).value_counts(*more, **options)


def _over_window(window: str, statistic: str) -> Callable[..., Any]:
    def moving(arg: Any, *more: Any, **options: Any) -> Any:
        is_array = isinstance(arg, np.ndarray)
        table = (pd.Series if arg.ndim == 1 else pd.DataFrame)(arg) if is_array else arg
        found = getattr(getattr(table, window)(*more, **options), statistic)()
        return as_matrix(found) if is_array else found

    return moving


ewma = _over_window("ewm", "mean")
rolling_mean, rolling_std, rolling_sum = (_over_window("rolling", name) for name in ("mean", "std", "sum"))
