"""What counts as a tensor, for libraries such as Keras and TFLearn that ask."""

from typing import Any

from stillflow.graph.composite import Composite
from stillflow.graph.operand import Operand
from stillflow.graph.tensor import Tensor

_TensorLike = (Tensor, Composite)


def is_dense_tensor_like(t: Any) -> bool:
    return isinstance(t, Operand)
