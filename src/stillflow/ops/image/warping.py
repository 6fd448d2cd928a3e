"""The ops of `tf.contrib.image`: projective transforms, connected components and bipartite matching."""

import numpy as np

from stillflow.base import denormals, shapes
from stillflow.base.shapes import Shape
from stillflow.graph.basics import shape_of
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery, same_as_input
from stillflow.graph.tensor import Tensor
from stillflow.ops.image.resize import height_and_width

no_gradient("ImageConnectedComponents", "BipartiteMatch")


def _transformed_shape(s: ShapeQuery) -> Shape:
    batch, height, width, channels = shapes.with_rank(s.shapes[0], 4)
    return batch, *(height_and_width(s, 2) if s.shapes[2:] else (height, width)), channels


def _read(k: Kernel, images: Array, rows: Array, columns: Array) -> Array:
    """The pixels at whole-numbered positions, with zeros outside the image."""
    inside = (rows >= 0) & (rows < images.shape[1]) & (columns >= 0) & (columns < images.shape[2])
    index = (k.xp.where(inside, positions, 0).astype(np.int32) for positions in (rows, columns))
    pixels = k.xp.asarray(images)[np.arange(len(images))[:, None, None], *index]
    return k.xp.where(inside[..., None], pixels, 0)


@kernel(
    "ImageProjectiveTransform",
    "ImageProjectiveTransformV2",
    shape=_transformed_shape,
    static=["output_shape"],
)
def _transform(k: Kernel, images: Array, transforms: Array, size: Array = None) -> Array:
    if transforms.shape not in ((1, 8), (len(images), 8)):
        raise ValueError("Input transform should be num_images x 8 or 1 x 8")
    if k.attrs["interpolation"] not in ("NEAREST", "BILINEAR"):
        raise ValueError(
            f"Invalid interpolation {k.attrs['interpolation']}. Supported types: NEAREST, BILINEAR"
        )
    y, x = np.indices(images.shape[1:3] if size is None else size.tolist(), np.float32, sparse=True)
    a0, a1, a2, b0, b1, b2, c0, c1 = transforms.T[:, :, None, None]
    depth = c0 * x + c1 * y + 1
    rows, columns = (b0 * x + b1 * y + b2) / depth, (a0 * x + a1 * y + a2) / depth
    if k.attrs["interpolation"] == "NEAREST":
        return _read(k, images, *(k.xp.trunc(at + k.xp.copysign(0.5, at)) for at in (rows, columns)))
    top, left = k.xp.floor(rows), k.xp.floor(columns)
    down, across = (k.xp.nan_to_num(part)[..., None] for part in (rows - top, columns - left))
    upper, lower = (
        (1 - across) * _read(k, images, row, left) + across * _read(k, images, row, left + 1)
        for row in (top, top + 1)
    )
    return (1 - down) * upper + down * lower


def to_matrices(transforms: Tensor) -> Tensor:
    """Rows of eight numbers as 3x3 matrices, whose last element is 1."""
    return raw.Reshape(raw.PadV2(raw.Reshape(transforms, [-1, 8]), [[0, 0], [0, 1]], 1.0), [-1, 3, 3])


def to_rows(matrices: Tensor) -> Tensor:
    rows = raw.Reshape(matrices, [-1, 9])
    return rows[:, :8] / rows[:, 8:]


@gradient("ImageProjectiveTransform", "ImageProjectiveTransformV2")
def _transform_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    """As in TensorFlow, the inverse transform stands in for the true adjoint."""
    inverses = to_rows(raw.MatrixInverse(to_matrices(op.inputs[1])))
    size = shape_of(op.inputs[0])[1:3]
    returned = raw.ImageProjectiveTransformV2(grad, inverses, size, interpolation=op.attrs["interpolation"])
    return [returned, None, None][: len(op.inputs)]


@kernel("ImageConnectedComponents", shape=same_as_input, host=True)
def _components(k: Kernel, images: Array) -> Array:
    """Numbers the regions of one non-zero value, from 1, in the order of their first pixels."""
    shapes.with_rank(images.shape, 3)
    # Between each two neighbours goes a cell that is set if they are equal.
    batch, height, width = images.shape
    joined = np.zeros((2 * batch, 2 * height - 1, 2 * width - 1), bool)
    present = joined[::2, ::2, ::2] = images.astype(bool)
    joined[::2, 1::2, ::2] = present[:, 1:] & (images[:, 1:] == images[:, :-1])
    joined[::2, ::2, 1::2] = present[..., 1:] & (images[..., 1:] == images[..., :-1])
    return denormals.scipy("ndimage").label(joined)[0][::2, ::2, ::2]


@kernel("BipartiteMatch", shape=lambda s: [(size,) for size in shapes.with_rank(s.shapes[0], 2)], host=True)
def _match(k: Kernel, distances: Array, valid_rows: Array) -> list[Array]:
    """Pairs the closest free row and column, again and again."""
    by_row, by_column = (np.full(size, -1) for size in distances.shape)
    distances = distances[: int(valid_rows.item())] if valid_rows >= 0 else distances
    remaining = k.attrs["top_k"] if k.attrs["top_k"] >= 0 else min(distances.shape)
    for row, column in zip(*np.unravel_index(distances.argsort(None, "stable"), distances.shape)):
        if remaining and by_row[row] == by_column[column] == -1:
            by_row[row], by_column[column], remaining = column, row, remaining - 1
    return [by_row, by_column]
