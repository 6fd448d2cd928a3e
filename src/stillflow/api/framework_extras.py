"""Small private helpers of `tensorflow.python` that libraries such as Keras and TFLearn import."""

import functools
from collections.abc import Callable
from contextlib import contextmanager as contextmanager
from typing import Any

from stillflow.graph.composite import Composite
from stillflow.graph.operand import Operand
from stillflow.graph.tensor import Tensor

_TensorLike = (Tensor, Composite)


def is_dense_tensor_like(t: Any) -> bool:
    return isinstance(t, Operand)


def make_decorator(
    target: Callable[..., Any],
    decorator_func: Callable[..., Any],
    decorator_name: str | None = None,
    decorator_doc: str = "",
    decorator_argspec: Any = None,
) -> Callable[..., Any]:
    return functools.update_wrapper(decorator_func, target)
