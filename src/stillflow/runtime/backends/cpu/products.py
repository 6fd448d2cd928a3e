"""Matrix products on our own kernel, which beats XLA's for all but the largest."""

from typing import Any

from stillflow.graph.kernel import Array
from stillflow.native import contraction
from stillflow.native.calling import supports
from stillflow.native.layout import MOST_AXES


def takes(*operands: Array) -> bool:
    return all(x.size > 0 and supports(x.dtype) for x in operands)


def product(k: Any, a: Array, b: Array, flip_a: bool = False, flip_b: bool = False) -> Array:
    rows = a.shape[-1 if flip_a else -2]
    # The stack's axes may join the rows in one group.
    if rows < contraction.FEWEST_ROWS or max(a.ndim, b.ndim) - 1 > MOST_AXES or not takes(a, b):
        return None
    return contraction.matmul(a, b, flip_a, flip_b, k.take_epilogue())
