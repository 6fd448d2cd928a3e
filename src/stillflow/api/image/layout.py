"""What the functions that take one image or a batch of them share."""

from typing import Any, NamedTuple

from stillflow.base import shapes
from stillflow.graph.convert import convert_to_tensor, is_tensor
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
from stillflow.graph.inference import constant_value
from stillflow.graph.tensor import Tensor


def checked_image(image: Any) -> Tensor:
    """`image` as a tensor that may have a height, a width and channels."""
    image = convert_to_tensor(image, name="image")
    if (shape := image.static_shape) is not None:
        if len(shape) < 3:
            raise ValueError(
                f"'image' must be at least three-dimensional, but has the shape {shapes.show(shape)}. "
                "A gray image needs a last axis of size 1."
            )
        if 0 in shape:
            raise ValueError(f"all dims of 'image.shape' must be > 0: {image.shape}")
    return image


def is_batch(images: Tensor) -> bool:
    """An unknown rank counts as one image."""
    if shapes.rank_of(images.static_shape) not in (None, 3, 4):
        raise ValueError(
            f"'image' must have either 3 or 4 dimensions, not {shapes.show(images.static_shape)}."
        )
    return shapes.rank_of(images.static_shape) == 4


def known(value: Any) -> Any:
    """A scalar as a Python number if the graph decides it, and otherwise as a tensor."""
    if not is_tensor(value):
        return value
    value = convert_to_tensor(value)
    return value if (constant := constant_value(value)) is None else constant.item()


def sizes(x: Tensor) -> list[Any]:
    """The size of each axis: a number where it is known, and otherwise a tensor."""
    static = x.shape.as_list()
    if None not in static:
        return static
    dynamic = raw.Unpack(raw.Shape(x), num=len(static))
    return [found if size is None else size for size, found in zip(static, dynamic)]


class Batch(NamedTuple):
    """Images with four axes, and whether the caller gave them so."""

    images: Tensor
    given_as_batch: bool

    @classmethod
    def of(cls, image: Any) -> "Batch":
        image = checked_image(image)
        if is_batch(image):
            return cls(image, True)
        images = raw.ExpandDims(image, 0)
        images.set_shape([None] * 4)
        return cls(images, False)

    def as_given(self, images: Tensor) -> Tensor:
        return images if self.given_as_batch else raw.Squeeze(images, squeeze_dims=[0])


def require(x: Tensor, conditions: dict[str, Any]) -> Tensor:
    """`x`, once each condition holds. One that is known now raises now, with its key as the message."""
    checks = []
    for message, holds in conditions.items():
        if is_tensor(holds := known(holds)):
            checks.append(raw.Assert(holds, [message]))
        elif not holds:
            raise ValueError(message)
    if not checks:
        return x
    with get_default_graph().control_dependencies(checks):
        return raw.Identity(x, name="control_dependency")
