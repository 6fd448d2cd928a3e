"""Public attributes that are kept under private names, where subclasses written for 1.15 expect them."""

from typing import Any


class Stored:
    """`loc = Stored()` gives the instance's `_loc`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._private = f"_{name}"

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else getattr(instance, self._private)
