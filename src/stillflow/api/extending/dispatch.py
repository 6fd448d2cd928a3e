"""Lets a library's own functions try other implementations for arguments that they reject."""

import functools
from collections.abc import Callable
from typing import Any

from stillflow.api.extending.decorators import Function, make_decorator


class OpDispatcher:
    NOT_SUPPORTED = object()

    def handle(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.NOT_SUPPORTED

    def register(self, op: Function) -> None:
        """Stillflow's own functions ask no dispatcher, and go on rejecting what they cannot convert."""
        if hasattr(op, "_tf_dispatchers"):
            op._tf_dispatchers.append(self)
        elif not getattr(op, "__module__", "").startswith("stillflow."):
            raise AssertionError(f"Dispatching is not enabled for {op}.")


class _ByType(OpDispatcher):
    def __init__(self, function: Function, types: tuple[type, ...]) -> None:
        self._function, self._types = function, types

    def handle(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = (*args, *kwargs.values())
        items = (item for x in given for item in (x if isinstance(x, (list, tuple)) else [x]))
        if any(isinstance(item, self._types) for item in items):
            return self._function(*args, **kwargs)
        return self.NOT_SUPPORTED


def dispatch(op: Any, *args: Any, **kwargs: Any) -> Any:
    answers = (dispatcher.handle(args, kwargs) for dispatcher in op._tf_dispatchers)
    return next((x for x in answers if x is not OpDispatcher.NOT_SUPPORTED), OpDispatcher.NOT_SUPPORTED)


def dispatch_for_types(op: Function, *types: type) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        _ByType(function, types).register(op)
        return function

    return register


def add_dispatch_list(target: Any) -> Any:
    target._tf_dispatchers = []
    return target


def add_dispatch_support(target: Function) -> Function:
    @functools.wraps(target)
    def dispatching(*args: Any, **kwargs: Any) -> Any:
        try:
            return target(*args, **kwargs)
        except (TypeError, ValueError):
            if (result := dispatch(dispatching, *args, **kwargs)) is OpDispatcher.NOT_SUPPORTED:
                raise
            return result

    return add_dispatch_list(make_decorator(target, dispatching))
