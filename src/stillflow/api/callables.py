"""Wrapping functions and asking for their parameters, as libraries on top of TensorFlow do."""

import functools
import inspect
from collections.abc import Callable
from typing import Any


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
