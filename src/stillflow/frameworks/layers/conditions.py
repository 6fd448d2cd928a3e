"""Branching that is settled while the graph is built, if the condition is known by then."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.control_flow.branches import cond
from stillflow.api.variables.variable import Variable
from stillflow.graph.inference import constant_value
from stillflow.graph.tensor import Tensor


def smart_constant_value(pred: Any) -> bool | None:
    if isinstance(pred, Variable):
        return None
    if isinstance(pred, Tensor):
        if (value := constant_value(pred)) is None:
            return None
        # A value fed later would be ignored.
        pred.graph.prevent_feeding(pred)
        return bool(value)
    if isinstance(pred, (int, np.bool_, np.integer)) and pred in (0, 1):
        return bool(pred)
    raise TypeError(f"`pred` must be a Tensor, or a Python bool, or 1 or 0. Found instead: {pred!r}")


def smart_cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: str | None = None) -> Any:
    for argument, function in (("true_fn", true_fn), ("false_fn", false_fn)):
        if not callable(function):
            raise TypeError(f"`{argument}` must be callable.")
    known = smart_constant_value(pred)
    if known is None:
        return cond(pred, true_fn, false_fn, name=name)
    return true_fn() if known else false_fn()


def choose(pred: Any, if_true: Callable[[], Any], otherwise: Any) -> Any:
    return smart_cond(pred, if_true, lambda: otherwise)
