"""`tf.contrib.resampler`."""

import itertools
from typing import Any

import numpy as np

from stillflow.api.array.gather import gather
from stillflow.api.array.joining import concat, stack
from stillflow.api.math.clipping import clip_by_value
from stillflow.base import dtypes
from stillflow.graph.basics import cast, shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def resampler(data: Any, warp: Any, name: str = "resampler") -> Tensor:
    """The images `data` at the (x, y) points `warp`. They fade to zero a pixel beyond their edges."""
    with name_scope(name, "resampler", [data, warp]):
        data = convert_to_tensor(data, name="data")
        warp = convert_to_tensor(warp, data.dtype.base_dtype, "warp")
        data.shape.assert_has_rank(4)
        warp.shape[-1:].assert_is_compatible_with([2])
        batch, height, width, depth = (shape_of(data)[axis] for axis in range(4))
        points = raw.Reshape(warp, [batch, -1, 2])
        pixels, first = raw.Reshape(data, [-1, depth]), raw.Range(0, batch, 1)[:, None] * height * width
        last = cast(stack([width, height]) - 1, warp.dtype.base_dtype)
        corner, total = raw.Floor(points), 0
        for offset in itertools.product((0.0, 1.0), repeat=2):
            neighbour = corner + offset
            shares = raw.SelectV2(np.array(offset, bool), points - corner, 1 - (points - corner))
            shares = raw.SelectV2((neighbour >= 0) & (neighbour <= last), shares, 0)
            at = cast(clip_by_value(neighbour, 0, last), dtypes.int32)
            total += (
                gather(pixels, first + at[..., 1] * width + at[..., 0]) * shares[..., :1] * shares[..., 1:]
            )
        return raw.Reshape(total, concat([shape_of(warp)[:-1], [depth]], 0))
