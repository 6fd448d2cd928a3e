"""Reversible blocks and `recompute_grad`, which save memory by computing activations again."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from stillflow.api import recomputation
from stillflow.api.variables.scope import get_variable_scope, variable_scope
from stillflow.api.variables.template import make_template
from stillflow.frameworks.layers.scoped import ScopedLayer
from stillflow.graph.convert import convert_to_tensor


def recompute_grad(fn: Any = None, use_data_dep: Any = None, tupleize_grads: bool = False) -> Any:
    """A decorator, with or without arguments. The gradient always waits as the two options ask."""
    if fn is None:
        return recompute_grad
    is_told = "is_recomputing" in inspect.signature(fn).parameters
    told = functools.partial(fn, is_recomputing=False) if is_told else fn
    return functools.update_wrapper(recomputation.recompute_grad(told), fn)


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
        pairs = zip(
            _templates("f", f, num_layers, f_side_input), _templates("g", g, num_layers, g_side_input)
        )
        self._saves_memory = use_efficient_backprop
        self._halves = [
            functools.partial(self._in_scope, index, half)
            for index, pair in enumerate(pairs)
            for half in pair
        ]

    def _in_scope(self, index: int, half: Callable[[Any], Any], x: Any) -> Any:
        with variable_scope(f"revlayer_{index}", use_resource=self._saves_memory or None):
            return half(x)

    def call(self, inputs: Any, forward: bool = True) -> Any:
        first, second = map(convert_to_tensor, inputs)
        if not forward:
            for half in reversed(self._halves):
                first, second = second - half(first), first
        elif self._saves_memory:
            first, second = recomputation.reversible(first, second, self._halves)
        else:
            for half in self._halves:
                first, second = second, first + half(second)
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
