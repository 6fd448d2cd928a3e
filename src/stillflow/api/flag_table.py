"""`FLAGS.__flags`, which held the flags' values until TensorFlow 1.5, and absl's Flag objects since then."""

from collections.abc import Callable
from typing import Any


class _ValueOfFlag:
    """A value that also answers for its Flag, so that programs from both sides of 1.5 work."""

    _flag: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._flag, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._flag, name, value)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self._flag.value), (self._flag.value,)


class _Truth(_ValueOfFlag, int):
    def __repr__(self) -> str:
        return repr(bool(self))


_KINDS: dict[type, type] = {
    bool: _Truth,
    **{kind: type(kind.__name__, (_ValueOfFlag, kind), {}) for kind in (int, float, str, list)},
}


def _both(flag: Any) -> Any:
    if type(flag.value) not in _KINDS:
        return flag
    value = _KINDS[type(flag.value)](flag.value)
    vars(value)["_flag"] = flag
    return value


class FlagTable(dict[str, Any]):
    def __init__(self, flags: dict[str, Any]) -> None:
        super().__init__({name: _both(flag) for name, flag in flags.items()})
        self._flags = flags

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        del self._flags[name]


class WriteThrough(dict[str, Any]):
    """A copy of a table that also hands each assignment to `write`."""

    def __init__(self, items: dict[str, Any], write: Callable[[str, Any], Any]) -> None:
        super().__init__(items)
        self._write = write

    def __setitem__(self, name: str, value: Any) -> None:
        self._write(name, value)
        super().__setitem__(name, value)

    def update(self, *args: Any, **kwargs: Any) -> None:
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, (dict(self),)
