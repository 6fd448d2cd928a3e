"""What programs that copied TensorFlow's recurrent loops into their own files go on importing."""

from typing import Any

from stillflow.api.recurrent.cell import assert_like_rnncell, batched_shape
from stillflow.api.recurrent.stepping import (
    static_batch_shape,
)
from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.convert import convert_to_tensor


def _like_rnncell(cell: Any) -> bool:
    try:
        assert_like_rnncell("cell", cell)
    except TypeError:
        return False
    return True


def _concat(prefix: Any, suffix: Any, static: bool = False) -> Any:
    """Two sizes or shapes as one shape: a tensor, or with `static` a list of what is known."""
    if not static:
        return convert_to_tensor(batched_shape(prefix, suffix), dtypes.int32)
    known = static_batch_shape(prefix, suffix)
    return None if known is None else list(known)


def _state_size_with_prefix(state_size: Any, prefix: list[Any] | None = None) -> list[Any]:
    return [*(prefix or ()), *TensorShape(state_size).as_list()]
