"""Checks that the public functions share."""

from typing import Any, NoReturn


def renamed(new_name: str, new_value: Any, old_name: str, old_value: Any) -> Any:
    """The value of an argument that has two spellings."""
    if old_value is None:
        return new_value
    if new_value is not None:
        raise ValueError(f"Cannot specify both {old_name!r} and {new_name!r}")
    return old_value


def not_supported(what: str) -> NoReturn:
    raise NotImplementedError(f"{what} is not supported by Stillflow.")
