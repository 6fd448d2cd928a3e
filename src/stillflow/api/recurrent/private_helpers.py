"""What programs that copied TensorFlow's recurrent loops into their own files go on importing."""

from typing import Any

from stillflow.api.recurrent.cell import assert_like_rnncell, batched_shape, zero_states
from stillflow.api.recurrent.stepping import (
    best_effort_input_batch_size,
    static_batch_shape,
    transpose_batch_time,
)
from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.convert import convert_to_tensor

_best_effort_input_batch_size = best_effort_input_batch_size
_transpose_batch_time = transpose_batch_time
_zero_state_tensors = zero_states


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
