"""A right operand that is laid out as the product kernel's panels once, for a loop to multiply by often."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from stillflow.native.calling import lanes, supports
from stillflow.native.contraction import Contraction
from stillflow.native.layout import Axis

# A larger one leaves the cache, and the kernel hides its wait for memory only while it packs for itself.
_SIZES = range(1 << 10, 1 << 20)
_USUAL_ROWS = 120


def pays(weight: Any) -> bool:
    return supports(weight.dtype) and weight.size in _SIZES


class Packed:
    def __init__(self, weight: Any) -> None:
        self._depth, self._columns = depth, columns = weight.shape
        dtype = np.dtype(weight.dtype)
        usual = Contraction([], [Axis(_USUAL_ROWS)], [Axis(depth)], Axis(columns))
        self._width = usual.best_division(dtype).tile.vectors * lanes(dtype)
        whole = weight[:, : (last := (columns - 1) // self._width * self._width)]
        # As the kernel would pack them, the last panel's vectors overlap rather than pass the last column.
        vectors = np.arange(last, last + self._width, step := lanes(dtype))
        starts = np.minimum(vectors, max(columns - step, last))
        tail = weight[:, np.minimum(np.add.outer(starts, np.arange(step)).ravel(), columns - 1)]
        self._panels = jnp.concatenate([whole, tail], 1).reshape(depth, -1, self._width).swapaxes(0, 1)

    def product(self, x: Any) -> Any:
        """`x @ weight`, for a matrix `x`."""
        rows, depth = Axis(len(x), self._depth, 0, self._columns), Axis(self._depth, 1, self._width)
        columns = Axis(self._columns, right=self._depth)
        contraction = Contraction([], [rows], [depth], columns, packed_width=self._width)
        return contraction(x, self._panels, (len(x), self._columns))
