"""Operations on the bits of integers."""

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.math.rows import binary, unary


def _within_width(k: Kernel, shift: Array) -> Array:
    return k.xp.clip(shift, 0, 8 * shift.dtype.itemsize - 1)


binary("BitwiseAnd", lambda k, x, y: x & y)
binary("BitwiseOr", lambda k, x, y: x | y)
binary("BitwiseXor", lambda k, x, y: x ^ y)
binary("LeftShift", lambda k, x, y: x << _within_width(k, y))
binary("RightShift", lambda k, x, y: x >> _within_width(k, y))
unary("Invert", lambda k, x: ~x)
unary("PopulationCount", lambda k, x: k.xp.bitwise_count(x.astype(f"u{x.dtype.itemsize}")))
no_gradient("BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift", "Invert", "PopulationCount")


def _packed_shape(s: ShapeQuery) -> Shape:
    shape = shapes.with_rank_at_least(s.shapes[0], 1)
    shapes.with_rank(s.shapes[1], 0)
    if shape is None or shape[-1] is None:
        return shape
    if shape[-1] % 8:
        raise ValueError(f"Dimension size must be evenly divisible by 8 but is {shape[-1]}")
    return (*shape[:-1], shape[-1] // 8)


@kernel("CompareAndBitpack", shape=_packed_shape)
def _compare_and_pack(k: Kernel, x: Array, threshold: Array) -> Array:
    return k.xp.packbits(x if x.dtype == bool else x > threshold, axis=-1)
