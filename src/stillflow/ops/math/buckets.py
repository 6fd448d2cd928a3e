"""Finding what is near: a value's bucket among boundaries that are inputs, and a point's nearest centres."""

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.array.common import scalar_input

no_gradient("BoostedTreesBucketize", "NearestNeighbors")


def _feature_shapes(s: ShapeQuery) -> list[Shape]:
    return [shapes.with_rank(shape, 1) for shape in s.shapes]


@kernel("BoostedTreesBucketize", shape=_feature_shapes)
def _bucketize_features(k: Kernel, *inputs: Array) -> list[Array]:
    """The last boundary is the feature's maximum, and larger values share its bucket."""
    pairs = zip(inputs[: k.attrs["num_features"]], inputs[k.attrs["num_features"] :])
    return [k.xp.searchsorted(boundaries[:-1], values) for values, boundaries in pairs]


def _neighbour_shapes(s: ShapeQuery) -> Shape:
    (count, width), (centres, other_width) = (shapes.with_rank(shape, 2) for shape in s.shapes[:2])
    shapes.merge_dims(width, other_width)
    wanted = scalar_input(s, 2)
    return count, None if wanted is None or centres is None else min(wanted, centres)


@kernel("NearestNeighbors", shape=_neighbour_shapes, static=("k",))
def _nearest(k: Kernel, points: Array, centres: Array, wanted: np.ndarray) -> list[Array]:
    squares = (points**2).sum(1, keepdims=True) - 2 * points @ centres.T + (centres**2).sum(1)
    order = k.xp.argsort(squares, axis=1, stable=True)[:, : int(wanted)]
    return [order, k.xp.take_along_axis(squares, order, axis=1)]
