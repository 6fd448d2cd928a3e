"""Signatures that are derived from others, and that `inspect` shows as it would a written one."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)
REQUIRED = inspect.Parameter.empty


def parameter(name: str, default: Any = REQUIRED) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default)


def set_constructor(
    cls: Any, parameters: Iterable[inspect.Parameter], construct: Callable[..., None]
) -> None:
    """Gives `cls` an `__init__` with these parameters, which passes all but `self` to `construct` by name."""
    signature = inspect.Signature(list(parameters))
    rest = [name for name, each in signature.parameters.items() if each.kind is each.VAR_KEYWORD]

    def __init__(*args: Any, **kwargs: Any) -> None:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{cls.__name__}() {error}") from None
        bound.apply_defaults()
        given = bound.arguments
        others = given.pop(rest[0]) if rest else {}
        construct(given.pop("self"), **given, **others)

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    __init__.__qualname__ = f"{cls.__qualname__}.__init__"
    cls.__init__ = __init__


def with_defaults(*without: str, **defaults: Any) -> Callable[[Class], Class]:
    """The class takes its base's parameters, with other defaults, and less those `without`."""

    def decorate(cls: Any) -> Any:
        inherited = inspect.signature(cls.__init__).parameters
        kept = [each for name, each in inherited.items() if name not in without]
        set_constructor(
            cls,
            (each.replace(default=defaults.get(each.name, each.default)) for each in kept),
            lambda self, **arguments: super(cls, self).__init__(**arguments),
        )
        return cls

    return decorate
