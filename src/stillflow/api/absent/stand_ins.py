"""What a program gets for a name that 1.15 has and Stillflow lacks: an object that fails when it is used.

Libraries name much that they seldom use: in imports, tables, base classes, decorators and `isinstance`.
A feature test is told the truth.
"""

import abc
import functools
import importlib
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NoReturn

from stillflow.api.absent import call_site, record
from stillflow.api.absent.explaining import explain, no_attribute
from stillflow.api.absent.record import Sort

LACKING = "not in Stillflow"
"""The origin in the spec of a public namespace that exists only so that it can be imported."""


def _refuse(stand_in: Any, *args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(stand_in._why_absent)


def _call(stand_in: Any, caller: FrameType) -> "_Value":
    """A decorator, or what a module makes for later as it is imported, fails only when that is used."""
    caller = call_site.receiver(caller)
    is_for_later = call_site.is_being_imported(caller) and not call_site.drops_result(caller)
    if (call_site.is_decorator(caller) or is_for_later) and not call_site.has_fallback(caller):
        return _Value(stand_in.__name__, stand_in._why_absent)
    _refuse(stand_in)


def _member(stand_in: Any, name: str, caller: FrameType) -> "_Value":
    if name.startswith("__") or not call_site.spells_name_out(caller) or call_site.has_fallback(caller):
        raise AttributeError(f"{name!r} is not there: {stand_in._why_absent}", name=name)
    return _Value(name, stand_in._why_absent)


class _Function:
    def __init__(self, name: str, why_absent: str) -> None:
        self.__name__ = self.__qualname__ = name
        self._why_absent = why_absent

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _call(self, sys._getframe(1))

    def __getattr__(self, name: str) -> Any:
        return _member(self, name, sys._getframe(1))

    def __deepcopy__(self, memo: Any) -> "_Function":
        return self

    def __repr__(self) -> str:
        return f"<{self._why_absent}>"

    __array__ = __iter__ = __getitem__ = __setitem__ = __enter__ = __exit__ = __reduce__ = _refuse


class _Value(_Function):
    """Its value is unknown, so no question about it may get a quiet answer."""

    __hash__ = _Function.__hash__
    __bool__ = __eq__ = __str__ = __len__ = __index__ = __float__ = __lt__ = __gt__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse


class _Class(abc.ABCMeta):
    """Derived from ABCMeta, so that a subclass may have abstract bases too."""

    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        if "_why_absent" in vars(cls):
            return _call(cls, sys._getframe(1))
        return super().__call__(*args, **kwargs)

    def __subclasscheck__(cls, subclass: type) -> bool:
        """In 1.15 it may be a base of classes that Stillflow has."""
        ours = {kind.__name__ for kind in subclass.__mro__ if kind.__module__.startswith("stillflow.")}
        return not ours.isdisjoint(vars(cls).get("_derived", ())) or super().__subclasscheck__(subclass)

    def __getattr__(cls, name: str) -> Any:
        return _member(cls, name, sys._getframe(1))


def _no_inherited_attribute(instance: Any, name: str) -> NoReturn:
    owner = type(instance).__name__
    raise AttributeError(f"{owner!r} object has no attribute {name!r}. Its base {instance._why_absent}")


@functools.cache
def _stand_in(home: str, sort: Sort) -> Any:
    path, _, name = home.rpartition(".")
    why_absent = f"tensorflow.{home} cannot be used. {explain(path, name)}"
    if sort is Sort.FUNCTION:
        return _Function(name, why_absent)
    if sort is Sort.VALUE:
        return _Value(name, why_absent)
    members = {
        "__module__": record.join("tensorflow", path),
        "__init__": _refuse,
        "__getattr__": _no_inherited_attribute,
        "_why_absent": why_absent,
        "_derived": record.modules("derived").get(home, "").split(),
    }
    return _Class(name, (Exception,) if sort is Sort.EXCEPTION else (), members)


def in_place_of(paths: Iterator[str], name: str, asker: FrameType) -> Any:
    """What `asker` gets for a name that we lack, of the module with these paths. Its own path comes first."""
    path = own = next(paths)
    if not record.had(own, name):
        path = next((other for other in paths if record.had(other, name)), own)
    if not record.had(path, name) or not call_site.spells_name_out(asker) or call_site.has_fallback(asker):
        raise no_attribute(path, name)
    entry = record.entries(path).get(name, record.Entry(Sort.MODULE))
    if entry.sort is Sort.LITERAL:
        return entry.literal
    here = record.join(path, name)
    home = next((home for home in entry.homes if not home.startswith(("raw_ops.", "gradient."))), here)
    if entry.sort is not Sort.MODULE:
        return _stand_in(home, entry.sort)
    module_path = next(filter(record.is_importable, (here, home)), None)
    if module_path is None or "tensorflow" not in sys.modules:
        raise no_attribute(path, name)
    return _lacking_module(module_path)


def _lacking_module(path: str) -> Any:
    module = importlib.import_module(f"tensorflow.{path}")
    parent, _, child = module.__name__.rpartition(".")
    if module.__spec__ and module.__spec__.origin == LACKING:
        vars(sys.modules[parent]).pop(child, None)  # The import put it where `hasattr` would find it.
    return module
