"""Decorators with which libraries mark their own functions as deprecated or experimental."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any, cast

from stillflow.api.extending.decorators import make_decorator
from stillflow.api.logging import get_logger

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
_PRINT_DEPRECATION_WARNINGS = True


def _is_silenced() -> bool:
    """Programs set the switch on the private module, which is a view of this one."""
    view = sys.modules.get("tensorflow.python.util.deprecation", sys.modules[__name__])
    return not (_PRINT_DEPRECATION_WARNINGS and vars(view).get("_PRINT_DEPRECATION_WARNINGS", True))


@contextlib.contextmanager
def silence() -> Iterator[None]:
    global _PRINT_DEPRECATION_WARNINGS
    before, _PRINT_DEPRECATION_WARNINGS = _PRINT_DEPRECATION_WARNINGS, False
    try:
        yield
    finally:
        _PRINT_DEPRECATION_WARNINGS = before


def _warning(complaint: str, applies: Callable[[dict[str, Any]], bool], warn_once: bool) -> Decorator:
    """`applies` is asked about the arguments of each call, by name."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        signature, has_warned = inspect.signature(function), False

        def warning_first(*args: Any, **kwargs: Any) -> Any:
            nonlocal has_warned
            is_due = not (warn_once and has_warned) and not _is_silenced()
            if is_due and applies(signature.bind(*args, **kwargs).arguments | kwargs):
                has_warned = True
                get_logger().warning("%s (from %s) %s", function.__qualname__, function.__module__, complaint)
            return function(*args, **kwargs)

        return make_decorator(function, warning_first, "deprecated")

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


def deprecated_alias(deprecated_name: str, name: str, func_or_class: Any, warn_once: bool = True) -> Any:
    notice = f"is deprecated as {deprecated_name}. Please use {name} instead."
    warning = _warning(notice, lambda _: True, warn_once)
    if not isinstance(func_or_class, type):
        return warning(func_or_class)
    members = {"__init__": warning(cast(Any, func_or_class).__init__)}
    return type(func_or_class)(func_or_class.__name__, (func_or_class,), members)  # type: ignore[misc]


def deprecated_endpoints(*args: str) -> Decorator:
    def note(function: Any) -> Any:
        function._tf_deprecated_api_names = args
        return function

    return note


def deprecated_argument_lookup(new_name: str, new_value: Any, old_name: str, old_value: Any) -> Any:
    if new_value is not None and old_value is not None:
        raise ValueError(f"Cannot specify both {old_name!r} and {new_name!r}")
    return new_value if old_value is None else old_value


def rewrite_argument_docstring(old_doc: str | None, old_argument: str, new_argument: str) -> str:
    """Stillflow's functions often have no docstring to rewrite."""
    quoted = (old_doc or "").replace(f"`{old_argument}`", f"`{new_argument}`")
    return quoted.replace(f"{old_argument}:", f"{new_argument}:")
