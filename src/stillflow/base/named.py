"""`__name__` as 1.15 has it. Programs use it for scopes, in configs and as a key in registries."""

from collections.abc import Callable
from typing import Any, TypeVar

Named = TypeVar("Named", bound=Callable[..., Any])


def named(name: str) -> Callable[[Named], Named]:
    """A `__qualname__` that leads to the function stays, so that pickles and saved models find it."""

    def rename(function: Named) -> Named:
        function.__name__ = name
        if "<locals>" in function.__qualname__:
            function.__qualname__ = name
        return function

    return rename
