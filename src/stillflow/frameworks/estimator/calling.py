"""Calls users' functions, each with just those of the standard arguments that it names."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from stillflow.api.callables import parameters_of

_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def argument_names(function: Callable[..., Any]) -> list[str]:
    """Those that a `functools.partial` has not already bound."""
    bound = function.keywords if isinstance(function, functools.partial) else ()
    parameters = parameters_of(function)
    return [name for name, each in parameters.items() if each.kind in _BY_NAME and name not in bound]


def call_with(function: Callable[..., Any], **offered: Any) -> Any:
    return function(**{name: offered[name] for name in argument_names(function) if name in offered})


def fn_args(fn: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(argument_names(fn))


def call_logit_fn(logit_fn: Callable[..., Any], features: Any, mode: str, params: Any, config: Any) -> Any:
    return call_with(logit_fn, features=features, mode=mode, params=params, config=config)


def require_arguments_among(function: Callable[..., Any], what: str, *allowed: str) -> None:
    if unexpected := [name for name in argument_names(function) if name not in allowed]:
        raise ValueError(
            f"{what} ({function}) has following not expected args: {unexpected}. "
            f"It may take {', '.join(allowed)}."
        )
