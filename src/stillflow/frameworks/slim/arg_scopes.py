"""`arg_scope`: default keyword arguments for the functions that opt in."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Scope = dict[str, dict[str, Any]]

_OPEN: list[Scope] = [{}]
_KEYWORDS: dict[str, tuple[str, ...]] = {}


def current_arg_scope() -> Scope:
    return _OPEN[-1]


def arg_scope_func_key(op: Any) -> str:
    return getattr(op, "_key_op", str(op))


def has_arg_scope(func: Any) -> bool:
    return arg_scope_func_key(func) in _KEYWORDS


def arg_scoped_arguments(func: Any) -> tuple[str, ...]:
    return _KEYWORDS[arg_scope_func_key(func)]


def add_arg_scope(func: Function) -> Function:
    key = arg_scope_func_key(func)

    @functools.wraps(func)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **(current_arg_scope().get(key, {}) | kwargs))

    scoped._key_op = key  # type: ignore[attr-defined]
    parameters = inspect.signature(func).parameters.values()
    _KEYWORDS[key] = tuple(given.name for given in parameters if given.default is not given.empty)
    return cast(Function, scoped)


def named_with_arg_scope(name: str, function: Function) -> Function:
    """For functions that a factory makes. `repeat` and `stack` name their scopes after a function."""
    function.__name__ = function.__qualname__ = name
    return add_arg_scope(function)


@contextlib.contextmanager
def arg_scope(list_ops_or_scope: Any, **kwargs: Any) -> Iterator[Scope]:
    """Adds defaults for a list of functions, or puts a scope that was yielded earlier in force alone."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError(
                "When attempting to re-use a scope by supplying a dictionary, kwargs must be empty."
            )
        scope = dict(list_ops_or_scope)
    elif isinstance(list_ops_or_scope, (list, tuple)):
        scope = dict(current_arg_scope())
        for function in list_ops_or_scope:
            if not has_arg_scope(function):
                name = getattr(function, "__name__", function)
                raise ValueError(
                    f"{name} is not decorated with @add_arg_scope, so arg_scope cannot reach it."
                )
            key = arg_scope_func_key(function)
            scope[key] = scope.get(key, {}) | kwargs
    else:
        raise TypeError(
            "list_ops_or_scope must either be a list/tuple or reused scope (i.e. dict), "
            f"not {list_ops_or_scope!r}"
        )
    _OPEN.append(scope)
    try:
        yield scope
    finally:
        _OPEN.pop()
