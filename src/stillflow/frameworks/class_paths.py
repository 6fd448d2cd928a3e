"""Libraries tell a tf.keras model from one of standalone Keras by the text of `type(model)`."""

import sys
from collections.abc import Callable
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


def defined_in(path: str) -> Callable[[_Class], _Class]:
    """Has a class give 1.15's module as its own, if `tensorflow` is Stillflow, so that it still pickles."""

    def rename(cls: _Class) -> _Class:
        if getattr(sys.modules.get("tensorflow"), "__name__", "").startswith("stillflow."):
            cls.__module__ = f"tensorflow.{path}"
        return cls

    return rename


def has_old_path(cls: type) -> bool:
    return cls.__module__.startswith("tensorflow.")
