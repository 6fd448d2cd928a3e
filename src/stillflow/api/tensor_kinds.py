"""What counts as a tensor, for libraries such as Keras and TFLearn that ask."""

from typing import Any

from stillflow.graph.composite import Composite
from stillflow.graph.operand import Operand
from stillflow.graph.tensor import Tensor

_TensorLike = (Tensor, Composite)
_DENSE_TYPES: list[type] = [Operand]


def register_dense_tensor_like_type(tensor_type: type) -> None:
    for name in ("name", "dtype"):
        if not isinstance(getattr(tensor_type, name, None), property):
            raise TypeError(f"Type {tensor_type.__name__} does not define a `{name}` property")
    _DENSE_TYPES.append(tensor_type)


def is_dense_tensor_like(t: Any) -> bool:
    return isinstance(t, tuple(_DENSE_TYPES))
