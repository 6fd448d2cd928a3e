"""What programs that copied TensorFlow's recurrent loops into their own files go on importing."""

from typing import Any

import numpy as np

from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.recurrent.cell import assert_like_rnncell, batched_shape
from stillflow.graph.convert import convert_to_tensor, is_tensor
from stillflow.graph.inference import constant_value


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
    values = [constant_value(part) if is_tensor(part) else part for part in (prefix, suffix)]
    known = [TensorShape(value.tolist() if isinstance(value, np.ndarray) else value) for value in values]
    joined = known[0].concatenate(known[1])
    return None if joined.ndims is None else joined.as_list()


def _state_size_with_prefix(state_size: Any, prefix: list[Any] | None = None) -> list[Any]:
    return [*(prefix or ()), *TensorShape(state_size).as_list()]
