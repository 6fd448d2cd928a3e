"""`tf.range` and `tf.linspace`."""

from typing import Any

from stillflow.api.math.casts import cast
from stillflow.base import dtypes
from stillflow.base.named import named
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

_WIDENING = [dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64]


@named("range")
def range_(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str = "range") -> Tensor:
    if limit is None:
        start, limit = 0, start
    with name_scope(name, "Range", [start, limit, delta]) as scope:
        given = {"start": start, "limit": limit, "delta": delta}
        bounds = [convert_to_tensor(value, dtype, role) for role, value in given.items()]
        found = [bound.dtype.base_dtype for bound in bounds]
        if dtype is None and all(each in _WIDENING for each in found):
            bounds = [cast(bound, max(found, key=_WIDENING.index)) for bound in bounds]
        return raw.Range(*bounds, name=scope)


@named("lin_space")
def linspace(start: Any, stop: Any, num: Any, name: str | None = None) -> Tensor:
    return raw.LinSpace(start, stop, num, name=name)
