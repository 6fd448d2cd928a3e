"""`tf_decorator` and its kin: wrappers that remember what they wrap."""

import contextlib
import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from stillflow.graph.origin import is_users

Function = Callable[..., Any]


class TFDecorator:
    def __init__(
        self, decorator_name: str, target: Function, decorator_doc: str = "", decorator_argspec: Any = None
    ) -> None:
        self.decorator_name, self.decorated_target = decorator_name, target
        self.decorator_doc, self.decorator_argspec = decorator_doc, decorator_argspec
        functools.update_wrapper(self, target, updated=())
        self.__doc__ = decorator_doc or getattr(target, "__doc__", None) or ""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.decorated_target(*args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)


def make_decorator(
    target: Function,
    decorator_func: Any,
    decorator_name: str | None = None,
    decorator_doc: str = "",
    decorator_argspec: Any = None,
) -> Function:
    name = decorator_name or inspect.currentframe().f_back.f_code.co_name  # type: ignore[union-attr]
    functools.update_wrapper(decorator_func, target)
    decorator_func._tf_decorator = TFDecorator(name, target, decorator_doc, decorator_argspec)
    decorator_func.__doc__ = decorator_func._tf_decorator.__doc__
    return decorator_func


def _description(wrapper: Any) -> TFDecorator | None:
    found = wrapper if isinstance(wrapper, TFDecorator) else getattr(wrapper, "_tf_decorator", None)
    return found if isinstance(found, TFDecorator) else None


def unwrap(maybe_tf_decorator: Any) -> tuple[list[TFDecorator], Any]:
    """The decorators from the outside in, and what is under them all."""
    decorators, target = [], maybe_tf_decorator
    while (found := _description(target)) is not None:
        decorators.append(found)
        target = found.decorated_target
    return decorators, target


def _argspec(obj: Any) -> Any:
    """The one that a decorator of `obj` has stated, if any has."""
    return next((x.decorator_argspec for x in unwrap(obj)[0] if x.decorator_argspec is not None), None)


def _is_plain(wrapper: Any) -> bool:
    """Whether it is a program's own function, which only `functools.wraps` ties to another."""
    return inspect.isfunction(wrapper) and is_users(wrapper.__code__) and not unwrap(wrapper)[0]


def getfullargspec(obj: Any) -> inspect.FullArgSpec:
    """Unlike Python's, it looks through TensorFlow's wrappers."""
    if (stated := _argspec(obj)) is not None:
        is_full = hasattr(stated, "kwonlyargs")
        return stated if is_full else inspect.FullArgSpec(*stated, [], None, {})  # type: ignore[call-arg]
    if inspect.ismethod(obj):
        return getfullargspec(obj.__func__)
    found = inspect.getfullargspec(inspect.unwrap(obj, stop=_is_plain))
    # Libraries compare their own functions with TensorFlow's, which had no annotations.
    is_ours = str(getattr(obj, "__module__", "")).startswith("stillflow.")
    return found._replace(annotations={}) if is_ours else found


def should_use_result(fn: Function) -> Function:
    """In 1.15 a result that is never used is logged, which changes nothing that a program computes."""
    return fn


class classproperty:
    def __init__(self, func: Function) -> None:
        self._func = func

    def __get__(self, instance: Any, owner: type) -> Any:
        return self._func(owner)


class NullContextmanager(contextlib.nullcontext[None]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()
