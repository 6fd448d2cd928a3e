"""Joining strings."""

import numpy as np

from stillflow.base import shapes
from stillflow.base.text import as_bytes
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery

no_gradient("StringJoin")


def _joined_shape(s: ShapeQuery) -> shapes.Shape:
    """Scalars go with any shape, and the other inputs must agree."""
    if known := [shape for shape in s.shapes if shape]:
        return shapes.merge(*known)
    return None if None in s.shapes else ()


@kernel("StringJoin", shape=_joined_shape)
def _string_join(k: Kernel, *inputs: Array) -> Array:
    separator, aligned = as_bytes(k.attrs["separator"]), np.broadcast_arrays(*inputs)
    joined = map(separator.join, zip(*(array.flat for array in aligned)))
    return np.fromiter(joined, object, aligned[0].size).reshape(aligned[0].shape)
