"""Reversible blocks. Their gradients are the ordinary ones: nothing is recomputed to save memory."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from stillflow.api.variables.scope import get_variable_scope, variable_scope
from stillflow.api.variables.template import make_template
from stillflow.frameworks.layers.scoped import ScopedLayer


def recompute_grad(fn: Any = None, use_data_dep: Any = None, tupleize_grads: bool = False) -> Any:
    """A decorator, with or without arguments."""
    if fn is None:
        return recompute_grad
    if "is_recomputing" not in inspect.signature(fn).parameters:
        return fn
    return functools.update_wrapper(functools.partial(fn, is_recomputing=False), fn)


def _templates(name: str, functions: Any, count: int, side_input: Any) -> list[Callable[[Any], Any]]:
    functions = functions if isinstance(functions, list) else [functions] * count
    if len(functions) != count:
        raise ValueError(f"{name} must be one function or a list of {count}, but has {len(functions)}.")
    extra = [side_input] if side_input else []
    return [make_template(name, lambda x, function=function: function(x, *extra)) for function in functions]


class RevBlock(ScopedLayer):
    """Each layer computes `y1 = x1 + f(x2)`, then `y2 = x2 + g(y1)`."""

    def __init__(
        self,
        f: Any,
        g: Any,
        num_layers: int = 1,
        f_side_input: Any = None,
        g_side_input: Any = None,
        use_efficient_backprop: bool = True,
        name: Any = "revblock",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        halves = _templates("f", f, num_layers, f_side_input), _templates("g", g, num_layers, g_side_input)
        self._use_resource = use_efficient_backprop or None
        self._steps = list(enumerate(zip(*halves)))

    def call(self, inputs: Any, forward: bool = True) -> Any:
        first, second = inputs
        for index, (f, g) in self._steps if forward else reversed(self._steps):
            with variable_scope(f"revlayer_{index}", use_resource=self._use_resource):
                if forward:
                    first += f(second)
                    second += g(first)
                else:
                    second -= g(first)
                    first -= f(second)
        return first, second

    def forward(self, x1: Any, x2: Any) -> Any:
        return self((x1, x2))

    def backward(self, y1: Any, y2: Any) -> Any:
        return self((y1, y2), forward=False)


def rev_block(
    x1: Any,
    x2: Any,
    f: Any,
    g: Any,
    num_layers: int = 1,
    f_side_input: Any = None,
    g_side_input: Any = None,
    is_training: bool = True,
) -> Any:
    return RevBlock(
        f, g, num_layers, f_side_input, g_side_input, is_training, _reuse=get_variable_scope().reuse
    ).forward(x1, x2)
