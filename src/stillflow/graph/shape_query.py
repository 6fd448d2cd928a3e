"""What a shape rule may ask about a node, and the rules that many ops share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape

if TYPE_CHECKING:
    from stillflow.graph.operation import Operation


class ShapeQuery:
    """A node's inputs as far as they are known. For a variable's handle, the shape is the variable's."""

    def __init__(self, op: "Operation", input_shapes: Sequence[Any], values: Sequence[Any] = ()) -> None:
        self.op = op
        self.attrs = op.attrs
        self.shapes = input_shapes
        self._values = values

    def value(self, index: int) -> np.ndarray | None:
        """The input's value, if it is known."""
        value = self._values[index] if self._values else None
        return np.asarray(value) if isinstance(value, (np.ndarray, np.generic)) else None

    def elements(self, index: int) -> list[Any] | None:
        """The elements of an integer input, with None for those unknown; None if their number is."""
        if (value := self.value(index)) is not None:
            return value.ravel().tolist()
        size = shapes.size_of(self.shapes[index])
        return None if size is None else [None] * size

    def _vector(self, index: int) -> list[Any] | None:
        return self.elements(index)

    def as_shape(self, index: int) -> Shape:
        """The shape that a vector input describes."""
        shapes.with_rank_at_most(self.shapes[index], 1)
        sizes = self._vector(index)
        if sizes is not None and (lowest := min((size for size in sizes if size), default=0)) < 0:
            raise ValueError(f"Dimension {lowest} must be >= 0")
        return None if sizes is None else tuple(sizes)


def output_shapes(inferred: Any, count: int) -> list[Shape]:
    """A rule's answer as one shape per output; a single shape serves them all."""
    return inferred[:count] if isinstance(inferred, list) else [inferred] * count


def same_as_input(s: ShapeQuery) -> Shape:
    return s.shapes[0]


def all_inputs_equal(s: ShapeQuery) -> Shape:
    return shapes.merge(*s.shapes)


def broadcast_inputs(s: ShapeQuery) -> Shape:
    return shapes.broadcast(s.shapes[0], s.shapes[1])


def scalar(s: ShapeQuery) -> Shape:
    return ()


def from_shape_attr(s: ShapeQuery) -> Shape:
    return s.attrs["shape"]


def describe_inputs(input_shapes: Sequence[Shape]) -> str:
    return "with input shapes: " + ", ".join(map(shapes.show, input_shapes))
