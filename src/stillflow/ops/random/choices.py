"""Random choices among given things: a class for each row of logits, or an order for rows."""

import numpy as np

from stillflow.base import shapes
from stillflow.graph.kernel import Array, Kernel, Variable
from stillflow.graph.registry import Effect, kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery, same_as_input
from stillflow.ops.random import philox
from stillflow.ops.random.philox import Source

no_gradient("Multinomial", "StatelessMultinomial")

_DOUBLE = np.dtype(np.float64)


def _multinomial_shape(s: ShapeQuery) -> shapes.Shape:
    batch, _ = shapes.with_rank(s.shapes[0], 2)
    shapes.with_rank(s.shapes[1], 0)
    if len(s.shapes) > 2:
        shapes.merge(s.shapes[2], (2,))
    samples = s.value(1)
    if samples is not None and samples < 0:
        raise ValueError(f"num_samples must be non-negative but is {samples}")
    return batch, None if samples is None else int(samples)


def _count_at_most(k: Kernel, ascending: Array, targets: Array) -> Array:
    """For each target, how many values in its row of `ascending` do not exceed it: a binary search."""
    length = ascending.shape[1]
    found = k.xp.zeros(targets.shape, np.int64)
    for bit in reversed(range(length.bit_length())):
        further = k.xp.minimum(found + (1 << bit), length)
        found = k.xp.where(k.xp.take_along_axis(ascending, further - 1, axis=1) <= targets, further, found)
    return found


def _choose_classes(k: Kernel, source: Source, logits: Array, samples: int) -> Array:
    xp, (batch, classes) = k.xp, logits.shape
    if not batch * samples:
        return np.empty((batch, samples), np.int64)
    if not classes:
        raise ValueError("num_classes should be positive, got 0")
    logits = logits.astype(np.float64)
    logits = xp.where(xp.isfinite(logits), logits, -np.inf)
    highest = xp.maximum(logits.max(axis=1, keepdims=True), np.finfo(np.float64).min)
    totals = xp.cumsum(xp.exp(logits - highest), axis=1)
    fractions = philox.draw(
        k, batch * samples, _DOUBLE, lambda numbers: philox.uniform(source.blocks(numbers), _DOUBLE)
    )
    return _count_at_most(k, totals, fractions.reshape(batch, samples) * totals[:, -1:])


@kernel("Multinomial", shape=_multinomial_shape, static=["num_samples"], effect=Effect.RANDOM)
def _multinomial(k: Kernel, stream: Variable, logits: Array, num_samples: Array) -> Array:
    # Each row reserves whole blocks of four words, twice over since it draws doubles.
    words = len(logits) * -(-int(num_samples) // 4) * 8
    return _choose_classes(
        k, philox.reserve(stream, words * philox.BLOCKS_PER_OUTPUT), logits, int(num_samples)
    )


@kernel("StatelessMultinomial", shape=_multinomial_shape, static=["num_samples"])
def _stateless_multinomial(k: Kernel, logits: Array, num_samples: Array, seed: Array) -> Array:
    return _choose_classes(k, philox.from_seed(seed), logits, int(num_samples))


@kernel("RandomShuffle", shape=same_as_input, host=True, effect=Effect.RANDOM)
def _shuffle(k: Kernel, stream: Variable, value: Array) -> Array:
    """Fisher-Yates from the front."""
    if value.size <= 1 or len(value) <= 1:
        return value
    swaps = len(value) - 1
    source = philox.reserve(stream, -(-swaps // 4))
    words = philox.draw(k, swaps, np.dtype(np.uint32), source.blocks)
    positions = np.arange(swaps)
    order = list(range(len(value)))
    for position, partner in enumerate((positions + words % (len(value) - positions)).tolist()):
        order[position], order[partner] = order[partner], order[position]
    return value[order]
