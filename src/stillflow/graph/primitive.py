"""The parts of kernels that a backend may compute in its own way, such as a matrix product."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
Lowerings: TypeAlias = Mapping[Callable[..., Any], Callable[..., Any]]
"""A backend's own version of some primitives. One gives None where the plain version is as good."""


def primitive(plain: F) -> F:
    """The function's first argument must have the backend's `lowerings`, as a kernel's context does."""

    @functools.wraps(plain)
    def dispatch(k: Any, *arguments: Any, **options: Any) -> Any:
        result = k.lowerings[dispatch](k, *arguments, **options) if dispatch in k.lowerings else None
        return plain(k, *arguments, **options) if result is None else result

    return cast(F, dispatch)
