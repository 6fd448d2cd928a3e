"""Decorators with which libraries mark their own functions as deprecated or experimental."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from stillflow.api.logging import get_logger

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _warning(complaint: str, applies: Callable[[dict[str, Any]], bool], warn_once: bool) -> Decorator:
    """`applies` is asked about the arguments of each call, by name."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        signature, has_warned = inspect.signature(function), False

        @functools.wraps(function)
        def warning_first(*args: Any, **kwargs: Any) -> Any:
            nonlocal has_warned
            if not (warn_once and has_warned) and applies(signature.bind(*args, **kwargs).arguments | kwargs):
                has_warned = True
                get_logger().warning("%s (from %s) %s", function.__qualname__, function.__module__, complaint)
            return function(*args, **kwargs)

        return warning_first

    return decorate


def _notice(date: str | None, instructions: str) -> str:
    when = f"after {date}" if date else "in a future version"
    return f"is deprecated and will be removed {when}.\nInstructions for updating:\n{instructions}"


def deprecated(date: str | None, instructions: str, warn_once: bool = True) -> Decorator:
    return _warning(_notice(date, instructions), lambda _: True, warn_once)


def deprecated_args(
    date: str | None, instructions: str, *deprecated_arg_names_or_tuples: Any, warn_once: bool = True
) -> Decorator:
    """A tuple is a name and the one value that it may still have."""
    names = {
        name: allowed
        for name, *allowed in ([x] if isinstance(x, str) else x for x in deprecated_arg_names_or_tuples)
    }

    def applies(given: dict[str, Any]) -> bool:
        return any(
            name in given and not any(_same(given[name], x) for x in allowed)
            for name, allowed in names.items()
        )

    return _warning(f"with {', '.join(names)} {_notice(date, instructions)}", applies, warn_once)


def deprecated_arg_values(
    date: str | None, instructions: str, warn_once: bool = True, **deprecated_kwargs: Any
) -> Decorator:
    def applies(given: dict[str, Any]) -> bool:
        return any(name in given and _same(given[name], value) for name, value in deprecated_kwargs.items())

    return _warning(f"with {deprecated_kwargs} {_notice(date, instructions)}", applies, warn_once)


def _same(given: Any, value: Any) -> bool:
    """Arrays and tensors compare to something other than a bool."""
    return given is value or (given == value) is True


def experimental(func: Callable[..., Any]) -> Callable[..., Any]:
    return _warning("is experimental and may change or be removed at any time.", lambda _: True, True)(func)
