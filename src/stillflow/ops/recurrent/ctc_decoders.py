"""The likeliest labellings under a CTC model's logits, as sparse tensors."""

import itertools
from collections.abc import Sequence

import numpy as np

from stillflow.base.shapes import Shape
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.recurrent.ctc_loss import check_lengths, log_probabilities, logits_shape

no_gradient("CTCGreedyDecoder", "CTCBeamSearchDecoder")


def _shapes(s: ShapeQuery) -> list[Shape]:
    paths = s.attrs.get("top_paths", 1)
    sparse: list[Shape] = [(None, 2), (None,), (2,)]
    return [shape for shape in sparse for _ in range(paths)] + [(logits_shape(*s.shapes)[1], paths)]


def _as_sparse(rows: Sequence[Sequence[int]]) -> tuple[Array, Array, Array]:
    indices = [(example, position) for example, row in enumerate(rows) for position in range(len(row))]
    values = np.fromiter(itertools.chain.from_iterable(rows), np.int64)
    shape = np.array([len(rows), max(map(len, rows), default=0)])
    return np.array(indices, np.int64).reshape(-1, 2), values, shape


def _merged(k: Kernel, labels: Sequence[int]) -> Sequence[int]:
    return [label for label, _ in itertools.groupby(labels)] if k.attrs["merge_repeated"] else labels


@kernel("CTCGreedyDecoder", shape=_shapes, host=True)
def _greedy(k: Kernel, logits: Array, lengths: Array) -> list[Array]:
    check_lengths(logits, lengths)
    steps, _, classes = logits.shape
    rows = [
        [label for label in _merged(k, best[:length].tolist()) if label != classes - 1]
        for best, length in zip(logits.argmax(axis=2).T, lengths)
    ]
    scores = np.where(np.arange(steps)[:, None] < lengths, -logits.max(axis=2), 0)
    return [*_as_sparse(rows), scores.sum(axis=0)[:, None]]


def _best(scores: Array, count: int) -> Array:
    """The positions of the highest scores that are possible at all, highest first."""
    top = np.argpartition(-scores, count)[:count] if len(scores) > count else np.arange(len(scores))
    top = top[np.lexsort((top, -scores[top]))]
    return top[scores[top] != -np.inf]


def _search(logs: Array, width: int) -> tuple[list[tuple[int, ...]], Array]:
    """The likeliest labellings of one example and their log probabilities, best first."""
    blank = logs.shape[1] - 1
    prefixes: list[tuple[int, ...]] = [()]
    ends_in_blank, ends_in_label = np.zeros(1), np.full(1, -np.inf)
    for step in logs:
        size = len(prefixes)
        last = np.array([prefix[-1] if prefix else blank for prefix in prefixes])
        total = np.logaddexp(ends_in_blank, ends_in_label)
        # A label only repeats across a blank.
        extended = np.where(last[:, None] == np.arange(blank), ends_in_blank[:, None], total[:, None])
        extended += step[:blank]
        ends_in_blank, ends_in_label = total + step[blank], ends_in_label + step[last]

        # An extension that is already in the beam adds to that entry.
        places = {prefix: place for place, prefix in enumerate(prefixes)}
        parents = np.array([places.get(prefix[:-1], -1) if prefix else -1 for prefix in prefixes])
        children = np.flatnonzero(parents >= 0)
        joined = parents[children], last[children]
        ends_in_label[children] = np.logaddexp(ends_in_label[children], extended[joined])
        extended[joined] = -np.inf

        kept = _best(np.append(np.logaddexp(ends_in_blank, ends_in_label), extended), width)
        ends_in_label = np.append(ends_in_label, extended)[kept]
        ends_in_blank = np.append(ends_in_blank, -np.inf)[np.minimum(kept, size)]
        prefixes = [
            prefixes[place] if place < size else (*prefixes[(place - size) // blank], (place - size) % blank)
            for place in kept.tolist()
        ]
    return prefixes, np.logaddexp(ends_in_blank, ends_in_label)


@kernel("CTCBeamSearchDecoder", shape=_shapes, host=True)
def _beam_search(k: Kernel, logits: Array, lengths: Array) -> list[Array]:
    check_lengths(logits, lengths)
    width, paths = k.attrs["beam_width"], k.attrs["top_paths"]
    if paths > width:
        raise ValueError(f"requested more paths than the beam width: top_paths={paths}, beam_width={width}")
    logs = log_probabilities(logits)
    beams = [_search(logs[:length, example], width) for example, length in enumerate(lengths)]
    for example, (found, _) in enumerate(beams):
        if len(found) < paths:
            raise ValueError(
                f"Less leaves in the beam search than requested: example {example} has only "
                f"{len(found)} possible labellings, and top_paths is {paths}"
            )
    sparse = [_as_sparse([_merged(k, found[rank]) for found, _ in beams]) for rank in range(paths)]
    scores = np.array([beam[1][:paths] for beam in beams]).reshape(-1, paths)
    return [*itertools.chain.from_iterable(zip(*sparse)), scores]
