"""`__name__` as 1.15 has it. Programs use it for scopes, in configs and as a key in registries."""

from collections.abc import Callable
from typing import Any, TypeVar

Named = TypeVar("Named", bound=Callable[..., Any])


def named(name: str) -> Callable[[Named], Named]:
    """`__qualname__` stays, so that pickles and saved models find the function in its module."""

    def rename(function: Named) -> Named:
        function.__name__ = name
        return function

    return rename
