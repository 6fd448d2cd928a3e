"""Shape rules for a sparse tensor's indices, values and dense shape."""

from stillflow.base import shapes
from stillflow.base.shapes import Dim, Shape
from stillflow.graph.shape_query import ShapeQuery


def count_and_rank(s: ShapeQuery, first: int = 0, step: int = 1) -> tuple[Dim, Dim]:
    """Of the sparse tensor whose indices, values and shape are the inputs from `first` on."""
    indices, values, sizes = s.shapes[first : first + 3 * step : step]
    count, rank = shapes.with_rank(indices, 2)
    return (
        shapes.merge_dims(count, *shapes.with_rank(values, 1)),
        shapes.merge_dims(rank, *shapes.with_rank(sizes, 1)),
    )


def part_shapes(rank: Dim, count: Dim = None) -> list[Shape]:
    return [(count, rank), (count,), (rank,)]


def dense_shape(s: ShapeQuery, index: int) -> Shape:
    """A placeholder's shape may hold -1 for a size that is fed."""
    sizes = s.elements(index)
    return None if sizes is None else tuple(None if size is None or size < 0 else size for size in sizes)
