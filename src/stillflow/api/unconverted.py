"""AutoGraph's ways to leave code alone. Stillflow converts no code, so they have nothing to do."""

from collections.abc import Callable
from typing import Any


def do_not_convert(func: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """A decorator, with or without parentheses."""
    return do_not_convert if func is None else func


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """There are no conversions to report."""
