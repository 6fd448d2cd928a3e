"""Runs an elementwise formula in one pass over memory, in place.

XLA would make one pass for each of an optimizer's variables, and compile each pass anew for every shape.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.native.calling import call_in_place, supports
from stillflow.native.layout import Recipe, Tree

# Low, because the kernel also saves compiling. On fewer, a call costs more than XLA's few instructions.
_FEWEST_ELEMENTS = 32
# Enough to hide the cost of starting a task, and few enough to share one layer's weights evenly.
_ELEMENTS_PER_TASK = 1 << 14


def _operation(name: str) -> Any:
    def apply(*operands: "Term | float") -> "Term":
        return Term((name, *(x.tree if isinstance(x, Term) else ("number", float(x)) for x in operands)))

    return apply


def _both_ways(name: str) -> tuple[Any, Any]:
    return _operation(name), lambda self, other: _operation(name)(other, self)


class Term:
    """Records the arithmetic that is done on it. The class serves as the array namespace too."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    __add__, __radd__ = _both_ways("fadd")
    __sub__, __rsub__ = _both_ways("fsub")
    __mul__, __rmul__ = _both_ways("fmul")
    __truediv__, __rtruediv__ = _both_ways("fdiv")
    __abs__, sqrt, maximum = _operation("fabs"), _operation("sqrt"), _operation("maximum")

    def asarray(self, dtype: np.dtype) -> "Term":
        return self


def pays(shapes: Sequence[Any], dtypes: Sequence[np.dtype]) -> bool:
    fits = len(set(dtypes)) == 1 and all(shape in (shapes[0], ()) for shape in shapes)
    return fits and math.prod(shapes[0]) >= _FEWEST_ELEMENTS and supports(dtypes[0])


def updated(recipe: Recipe, inputs: Sequence[Any], wanted: Any) -> Sequence[Any]:
    """What `recipe` gives for the first few inputs, or those unchanged unless `wanted` holds."""
    tasks = -(-inputs[0].size // _ELEMENTS_PER_TASK)
    is_shared = tasks > 2  # a helper would wake too late for fewer
    description = np.array([tasks, is_shared, inputs[0].size, _ELEMENTS_PER_TASK], np.int64)
    return call_in_place(recipe, description, [*inputs, wanted], len(recipe.results))
