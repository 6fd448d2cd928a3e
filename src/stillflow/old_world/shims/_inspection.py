"""`tensorflow.python.util.tf_inspect`: the standard module as it was, but looking through decorators."""

import inspect as _inspect  # noqa: F401
from inspect import *  # noqa: F403
from typing import Any

from stillflow.api.extending.decorators import getfullargspec  # type: ignore[assignment]
from stillflow.old_world.shims.libraries.standard import ArgSpec


def getargspec(obj: Any) -> ArgSpec:
    return ArgSpec(*getfullargspec(obj)[:4])
