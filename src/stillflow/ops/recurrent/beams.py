"""Reads whole sequences out of a beam search's steps, by following each beam's parents back in time."""

from collections.abc import Sequence

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.recurrent.common import sweep

no_gradient("GatherTree")


def _shape(s: ShapeQuery) -> Shape:
    shapes.with_rank(s.shapes[3], 0)
    return shapes.merge(s.shapes[0], s.shapes[1], (None, *shapes.with_rank(s.shapes[2], 1), None))


@kernel("GatherTree", shape=_shape)
def _gather_tree(k: Kernel, ids: Array, parents: Array, lengths: Array, end_token: Array) -> Array:
    xp = k.xp
    steps, batch, width = ids.shape
    own = xp.broadcast_to(np.arange(width, dtype=parents.dtype), (batch, width))
    running = xp.arange(steps).reshape(steps, 1, 1) < lengths.reshape(1, batch, 1)

    def go_back(beams: Array, given: Array) -> tuple[Array, Sequence[Array]]:
        earlier = xp.take_along_axis(given[0], xp.clip(beams, 0, width - 1), axis=1)
        return earlier, [beams]

    _, (paths,) = sweep(k, go_back, own, [xp.where(running, parents, own[None])], reverse=True)
    valid = (paths >= 0) & (paths < width)
    k.check(valid, lambda: f"Saw invalid parent id {paths[~valid][0]}: the beam width is {width}")
    tokens = xp.take_along_axis(ids, paths, axis=2)
    return xp.where(running & (xp.cumsum(tokens == end_token, axis=0) == 0), tokens, end_token)
