"""Reading the arguments that users pass, and the functions that they hand in."""

import inspect
from collections.abc import Callable
from typing import Any, NoReturn


def renamed(new_name: str, new_value: Any, old_name: str, old_value: Any) -> Any:
    """The value of an argument that has two spellings."""
    if old_value is None:
        return new_value
    if new_value is not None:
        raise ValueError(f"Cannot specify both {old_name!r} and {new_name!r}")
    return old_value


def as_list(value: Any) -> list[Any]:
    """The items of a list or tuple, or else the one value."""
    return list(value) if isinstance(value, (list, tuple)) else [value]


def as_results(returned: Any) -> list[Any]:
    """What a function returned, however many values that is."""
    return [] if returned is None else as_list(returned)


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def not_supported(what: str) -> NoReturn:
    raise NotImplementedError(f"{what} is not supported by Stillflow.")
