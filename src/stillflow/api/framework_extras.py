"""Small private helpers of `tensorflow.python` that libraries such as Keras and TFLearn import."""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager as contextmanager
from typing import Any

from stillflow.api.grouping import group
from stillflow.graph.composite import Composite
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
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


def fn_args(fn: Callable[..., Any]) -> tuple[str, ...]:
    """The parameters that can still be given by position."""
    parameters = inspect.signature(fn).parameters.values()
    bound = fn.keywords if isinstance(fn, functools.partial) else None
    kinds = {inspect.Parameter.POSITIONAL_OR_KEYWORD, *([inspect.Parameter.KEYWORD_ONLY] if bound else [])}
    return tuple(each.name for each in parameters if each.kind in kinds and each.name not in (bound or ()))


def has_kwargs(fn: Callable[..., Any]) -> bool:
    return inspect.getfullargspec(fn).varkw is not None


@contextmanager
def jit_scope(compile_ops: Any = True, separate_compiled_gradients: bool = False) -> Iterator[None]:
    """A hint: Stillflow decides by itself what to compile."""
    yield


def all_sum(tensors: Sequence[Any]) -> list[Tensor]:
    """NCCL's reduction: the sum, once for each tower."""
    total = raw.AddN(list(tensors))
    return [raw.Identity(total) for _ in tensors]


def shared_resources() -> list[Any]:
    return get_default_graph().get_collection("resources")


def initialize_resources(resource_list: Sequence[Any], name: str = "init") -> Any:
    return group([resource.create for resource in resource_list], name=name)
