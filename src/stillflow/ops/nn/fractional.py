"""Fractional pooling (Graham, 2014): cells of two sizes, cut at random, shrink an image by any ratio."""

from typing import Any

import numpy as np

from stillflow.base import dtypes, shapes
from stillflow.base.errors import UnimplementedError
from stillflow.base.shapes import Dim, Shape
from stillflow.graph.basics import shape_of
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel, Variable
from stillflow.graph.operation import Operation
from stillflow.graph.registry import Effect, gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor
from stillflow.ops.nn.numerics import lowest, lowest_finite
from stillflow.ops.random import philox


def _shrunk(length: Dim, ratio: float) -> Dim:
    return None if length is None else int(np.float32(length) / np.float32(ratio))


def _pooled_shapes(s: ShapeQuery) -> list[Shape]:
    ratios = s.attrs["pooling_ratio"]
    if len(ratios) != 4 or min(ratios) < 1:
        raise ValueError(f"pooling_ratio must hold 4 values of at least 1, but got {ratios}")
    pooled = tuple(map(_shrunk, shapes.with_rank(s.shapes[0], 4), ratios))
    return [pooled, *((shapes.add_dims(count, 1),) for count in pooled[1:3])]


def _cuts(length: int, chances: np.ndarray, pseudo_random: bool) -> np.ndarray:
    """The boundaries of the cells along one axis. `chances` has a random 32-bit word for each cell."""
    count = len(chances)
    if pseudo_random:
        return (np.arange(count + 1) * length + int(chances[0]) % count) // count
    sizes = length // count + (np.argsort(chances) < length % count)
    return np.concatenate([[0], np.cumsum(sizes)])


class _Cells:
    """Indexes an image as [batch, cell row, cell column, position in the cell, channel]."""

    def __init__(self, k: Kernel, shape: Any, row_cuts: Array, column_cuts: Array) -> None:
        (rows, real_rows), (columns, real_columns) = (
            self._members(cuts, length, k.attrs["overlapping"])
            for cuts, length in zip((row_cuts, column_cuts), shape[1:3])
        )
        grid = (len(rows), len(columns), -1)
        self.shape = tuple(shape)
        self.pixels = (rows[:, None, :, None] * shape[2] + columns[None, :, None, :]).reshape(grid)
        real = (real_rows[:, None, :, None] & real_columns[None, :, None, :]).reshape(grid)
        self.real, self.counts = real[..., None], real.sum(axis=-1, keepdims=True)

    @staticmethod
    def _members(cuts: Array, length: int, overlapping: bool) -> tuple[Array, Array]:
        """Each cell's positions, with its last one repeated to fill the row, and which are not repeats."""
        if len(cuts) < 2 or cuts[0] < 0 or cuts[-1] > length or (np.diff(cuts) < 1).any():
            raise ValueError(f"A pooling sequence must increase within [0, {length}], but is {cuts.tolist()}")
        starts, ends = cuts[:-1, None], np.minimum(cuts[1:, None] + overlapping, length)
        positions = starts + np.arange((ends - starts).max())
        return np.minimum(positions, ends - 1), positions < ends

    def gather(self, x: Array) -> Array:
        return self._flat(x)[:, self.pixels]

    def scatter(self, weights: Array, grad: Array) -> Array:
        """Adds each cell's gradient onto its positions, times their weights."""
        shapes.merge(grad.shape, (self.shape[0], *self.pixels.shape[:2], self.shape[3]))
        total = np.zeros(self.shape, grad.dtype)
        places: Any = (slice(None), self.pixels)
        np.add.at(self._flat(total), places, (weights * grad[:, :, :, None]).astype(grad.dtype))
        return total

    def _flat(self, x: Array) -> Array:
        batch, height, width, channels = self.shape
        return x.reshape(batch, height * width, channels)


@kernel("FractionalMaxPool", "FractionalAvgPool", shape=_pooled_shapes, host=True, effect=Effect.RANDOM)
def _pool(k: Kernel, stream: Variable, x: Array) -> list[Array]:
    ratios, deterministic = k.attrs["pooling_ratio"], k.attrs["deterministic"]
    if ratios[0] != 1 or ratios[3] != 1:
        raise UnimplementedError.of("Fractional pooling is only supported across rows and columns.", k.op)
    if not deterministic and (k.attrs["seed"] or k.attrs["seed2"]):
        raise ValueError("Both seed and seed2 should be 0 if deterministic is false.")
    counts: list[Any] = list(map(_shrunk, x.shape[1:3], ratios[1:3]))
    if 0 in counts:
        raise ValueError(f"pooling_ratio {ratios} leaves nothing of the shape {shapes.show(x.shape)}")
    source = philox.reserve(stream, 0 if deterministic else sum(counts))
    chances = np.split(philox.draw(k, sum(counts), np.dtype(np.uint32), source.blocks), counts[:1])
    cuts = [_cuts(length, words, k.attrs["pseudo_random"]) for length, words in zip(x.shape[1:3], chances)]
    cells = _Cells(k, x.shape, *cuts)
    if k.op.type == "FractionalMaxPool":
        return [np.fmax.reduce(cells.gather(x), 3, initial=lowest_finite(x.dtype)), *cuts]
    return [cells.gather(x).sum(axis=3, where=cells.real) / cells.counts, *cuts]


@kernel("FractionalMaxPoolGrad", shape=lambda s: shapes.with_rank(s.shapes[0], 4), host=True)
def _max_pool_grad(k: Kernel, x: Array, _: Array, grad: Array, *cuts: Array) -> Array:
    cells = _Cells(k, x.shape, *cuts)
    members = cells.gather(x)
    winners = np.fmax(members, lowest(x.dtype)).argmax(axis=3, keepdims=True)
    winners[np.isnan(members[:, :, :, :1])] = 0  # nothing is greater than a NaN that comes first
    return cells.scatter(winners == np.arange(cells.pixels.shape[-1])[:, None], grad)


@kernel("FractionalAvgPoolGrad", shape=lambda s: shapes.with_rank(s.as_shape(0), 4), host=True)
def _avg_pool_grad(k: Kernel, shape: Array, grad: Array, *cuts: Array) -> Array:
    cells = _Cells(k, shape.tolist(), *cuts)
    return cells.scatter(cells.real / cells.counts[..., None], grad)


@gradient("FractionalMaxPool", "FractionalAvgPool")
def _pool_gradient(op: Operation, grad: Tensor, *_: Any) -> list[Tensor]:
    (x,), (pooled, *cuts), overlapping = op.inputs, op.outputs, op.attrs["overlapping"]
    if op.type == "FractionalMaxPool":
        return [raw.FractionalMaxPoolGrad(x, pooled, grad, *cuts, overlapping=overlapping)]
    return [raw.FractionalAvgPoolGrad(shape_of(x, dtypes.int64), grad, *cuts, overlapping=overlapping)]
