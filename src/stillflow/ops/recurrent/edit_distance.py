"""The Levenshtein distance between sequences that lie along the last axis of sparse tensors."""

import collections
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery

no_gradient("EditDistance")


def _shape(s: ShapeQuery) -> Shape:
    for indices, values, dense_shape in (s.shapes[:3], s.shapes[3:]):
        shapes.merge(indices, shapes.with_rank(values, 1) + shapes.with_rank(dense_shape, 1))
    hypothesis, truth = s.as_shape(2), s.as_shape(5)
    if hypothesis is None or truth is None:
        return None
    if len(hypothesis) != len(truth):
        raise ValueError(f"The hypothesis has rank {len(hypothesis)}, but the truth has rank {len(truth)}")
    return tuple(None if a is None or b is None else max(a, b) for a, b in zip(hypothesis, truth))[:-1]


def _sequences(indices: Array, values: Array, dense_shape: Array) -> dict[tuple[int, ...], list[Any]]:
    if ((indices < 0) | (indices >= dense_shape))[:, :-1].any():
        raise ValueError(f"A sparse index lies outside the dense shape {dense_shape.tolist()}")
    found = collections.defaultdict(list)
    for index, value in zip(indices[:, :-1].tolist(), values.tolist()):
        found[tuple(index)].append(value)
    return found


def _distance(guess: list[Any], truth: Array) -> int:
    insertions = np.arange(len(truth) + 1)
    costs = insertions
    for item in guess:
        costs = np.append(costs[0] + 1, np.minimum(costs[1:] + 1, costs[:-1] + (truth != item)))
        costs = np.minimum.accumulate(costs - insertions) + insertions
    return int(costs[-1])


@kernel("EditDistance", shape=_shape, host=True)
def _edit_distance(k: Kernel, *inputs: Array) -> Array:
    if len(inputs[2]) < 2:
        raise ValueError(f"Input SparseTensors must have rank at least 2, but have rank {len(inputs[2])}")
    guesses, truths = _sequences(*inputs[:3]), _sequences(*inputs[3:])
    result = np.zeros(np.maximum(inputs[2], inputs[5])[:-1], np.float32)
    for index in guesses.keys() | truths.keys():
        truth = np.array(truths[index], inputs[4].dtype)
        result[index] = _distance(guesses[index], truth)
        if k.attrs["normalize"]:
            result[index] = result[index] / len(truth) if len(truth) else np.inf
    return result
