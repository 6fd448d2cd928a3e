"""Finding, choosing and sorting elements."""

from typing import Any, NamedTuple

from stillflow.base import dtypes
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import emit, raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


class ListDiff(NamedTuple):
    out: Tensor
    idx: Tensor


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    return Unique(*raw.Unique(x, out_idx=out_idx, name=name))


def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> UniqueWithCounts:
    return UniqueWithCounts(*raw.UniqueWithCounts(x, out_idx=out_idx, name=name))


def setdiff1d(x: Any, y: Any, index_dtype: Any = dtypes.int32, name: str | None = None) -> ListDiff:
    return ListDiff(*raw.ListDiff(x, y, out_idx=index_dtype, name=name))


def _where(select: str, condition: Any, x: Any, y: Any, name: str | None) -> Tensor:
    if (x is None) != (y is None):
        raise ValueError("x and y must both be non-None or both be None.")
    if x is not None:
        return emit(select, condition, x, y, name=name)
    with name_scope(name, "Where", [condition]) as scope:
        return raw.Where(convert_to_tensor(condition, name="condition", dtype_hint=dtypes.bool), name=scope)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    return _where("Select", condition, x, y, name)


def where_v2(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    return _where("SelectV2", condition, x, y, name)


def unravel_index(indices: Any, dims: Any, name: str | None = None) -> Tensor:
    return raw.UnravelIndex(indices, dims, name=name)
