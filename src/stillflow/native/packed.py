"""A right operand that is laid out as the product kernel's panels once, for a loop to multiply by often."""

import math
from typing import Any

import numpy as np

from stillflow.native.calling import lanes, supports
from stillflow.native.contraction import Contraction, Epilogue
from stillflow.native.layout import Axis

# In elements. A smaller weight costs next to nothing to pack at each step.
# A larger one leaves the cache, and the kernel hides its wait for memory only while it packs for itself.
_SIZES = range(1 << 10, 1 << 20)
# The panels' width is chosen without the rows. Every tile's height divides this, so it favours none.
_USUAL_ROWS = 120


def pays(shape: tuple[int, ...], dtype: np.dtype) -> bool:
    return supports(dtype) and math.prod(shape) in _SIZES


def panels_shape(shape: tuple[int, ...], dtype: np.dtype) -> tuple[int, int, int]:
    depth, columns = shape
    usual = Contraction([], [Axis(_USUAL_ROWS)], [Axis(depth)], Axis(columns))
    width = usual.best_division(dtype).tile.vectors * lanes(dtype)
    return -(-columns // width), depth, width


def panels(xp: Any, weight: Any) -> Any:
    columns, dtype = weight.shape[1], np.dtype(weight.dtype)
    (_, depth, width), step = panels_shape(weight.shape, dtype), lanes(dtype)
    last = (columns - 1) // width * width
    # As the kernel would pack them, the last panel's vectors overlap rather than pass the last column.
    starts = np.minimum(np.arange(last, last + width, step), max(columns - step, last))
    tail = weight[:, np.minimum(np.add.outer(starts, np.arange(step)).ravel(), columns - 1)]
    return xp.concatenate([weight[:, :last], tail], 1).reshape(depth, -1, width).swapaxes(0, 1)


def product(x: Any, packed: Any, columns: int, epilogue: Epilogue | None = None) -> Any:
    """`x @ weight` for a matrix `x`, given the panels of a weight with that many columns."""
    _, depth, width = packed.shape
    rows = Axis(len(x), depth, 0, columns)
    contraction = Contraction(
        [], [rows], [Axis(depth, 1, width)], Axis(columns, right=depth), packed_width=width
    )
    return contraction(x, packed, (len(x), columns), epilogue)
