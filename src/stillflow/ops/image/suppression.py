"""Non-max suppression: taking the best boxes in turn, and dropping those that overlap one already taken."""

import heapq
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Dim, Shape
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import ShapeQuery

_Overlap: TypeAlias = Callable[[int, np.ndarray], np.ndarray]
"""How much one box overlaps each of some others, all given by index."""

_TYPES = ("NonMaxSuppression", *(f"NonMaxSuppressionV{version}" for version in range(2, 6)))
# Most candidates are never reached, so only this many are compared with each box as it is taken.
_BLOCK = 512

no_gradient(*_TYPES, "NonMaxSuppressionWithOverlaps")


def _intersection_over_union(boxes: np.ndarray) -> _Overlap:
    corners = boxes.astype(np.float32).T.reshape(2, 2, -1)
    low, high = corners.min(axis=0), corners.max(axis=0)
    areas = (high - low).prod(axis=0)

    def overlap(one: int, others: np.ndarray) -> np.ndarray:
        ends = np.minimum(high.take(others, 1), high[:, one, None])
        height, width = np.maximum(ends - np.maximum(low.take(others, 1), low[:, one, None]), 0)
        shared = height * width
        return shared / np.where(shared > 0, areas[others] + areas[one] - shared, 1)

    return overlap


def _ranked(scores: np.ndarray, floor: float) -> np.ndarray:
    above = np.flatnonzero(scores > floor)
    return above[np.argsort(-scores[above], kind="stable")]


def _select(overlap: _Overlap, scores: np.ndarray, limit: int, threshold: float, floor: float) -> list[int]:
    ranked, taken, start = _ranked(scores, floor), list[int](), 0
    while start < len(ranked) and len(taken) < limit:
        waiting = ranked[start : 2 * start + _BLOCK]
        start += len(waiting)
        for index in taken:
            waiting = waiting[~(overlap(index, waiting) >= threshold)]
        while waiting.size and len(taken) < limit:
            taken.append(int(waiting[0]))
            waiting = waiting[1:][~(overlap(taken[-1], waiting[1:]) >= threshold)]
    return taken


def _select_softly(
    overlap: _Overlap, scores: np.ndarray, limit: int, threshold: float, floor: float, sigma: float
) -> list[int]:
    """Soft-NMS (Bodla et al., 2017), which lowers `scores` in place."""
    waiting, taken = _ranked(scores, floor), list[int]()
    while waiting.size and len(taken) < limit:
        best = scores[waiting].argmax()
        taken.append(int(waiting[best]))
        waiting = np.delete(waiting, best)
        shared = overlap(taken[-1], waiting)
        scores[waiting] *= np.exp(-0.5 / sigma * shared**2)
        waiting = waiting[(shared < threshold) & (scores[waiting] > floor)]
    return taken


class _Candidate(float):
    """A negated score, which is all that the heap compares."""

    __slots__ = ("index",)
    index: int


def _select_by_heap(
    overlap: _Overlap, scores: np.ndarray, limit: int, threshold: float, floor: float, sigma: float
) -> list[int]:
    """Slower, but takes equal scores in TensorFlow's order, which is that of a binary heap."""
    heap, taken, is_waiting = list[_Candidate](), list[int](), scores > floor

    def push(index: int) -> None:
        candidate = _Candidate(-scores[index])
        candidate.index = index
        heapq.heappush(heap, candidate)

    for index in np.flatnonzero(is_waiting).tolist():
        push(index)
    while heap and len(taken) < limit:
        best = heapq.heappop(heap)
        if not is_waiting[best.index]:
            continue
        if scores[best.index] == -best:
            taken.append(best.index)
            is_waiting[best.index] = False
            others = np.flatnonzero(is_waiting)
            shared = overlap(best.index, others)
            if sigma:
                scores[others] *= np.exp(-0.5 / sigma * shared**2)
            is_waiting[others] = ~(shared >= threshold) & (scores[others] > floor)
        # Even a box that was taken goes back once, and so moves the others.
        push(best.index)
    return taken


def _best_boxes(
    overlap: _Overlap, scores: np.ndarray, limit: int, threshold: float, floor: float, sigma: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The indices and final scores of the boxes to keep. A negative `limit` is no limit."""
    limits, final = (len(scores) if limit < 0 else limit, threshold, floor), scores.astype(np.float32)
    taken = _select_softly(overlap, final, *limits, sigma) if sigma else _select(overlap, final, *limits)
    if np.isin(final, final[taken]).sum() > len(np.unique(final[taken])):
        final = scores.astype(np.float32)
        taken = _select_by_heap(overlap, final, *limits, sigma)
    return np.array(taken, np.int32), final[taken]


def _check_threshold(threshold: Any) -> None:
    if not 0 <= threshold <= 1:
        raise ValueError(f"iou_threshold must be in [0, 1], but is {threshold}")


def _count(s: ShapeQuery, index: int) -> Dim:
    if (value := s.value(index)) is not None and value < 0:
        raise ValueError(f"The number of boxes to keep must be non-negative, but is {value}")
    return None if value is None else int(value)


def _selection_shapes(s: ShapeQuery) -> list[Shape]:
    rows, columns = shapes.with_rank(s.shapes[0], 2)
    shapes.merge_dims(columns, rows if s.op.type == "NonMaxSuppressionWithOverlaps" else 4)
    shapes.merge(s.shapes[1], (rows,))
    shapes.merge((), *s.shapes[2:])
    selected: Shape = (_count(s, 2) if s.attrs.get("pad_to_max_output_size") else None,)
    return [selected] * (2 if s.op.type == "NonMaxSuppressionV5" else 1) + [()]


def _padded(values: np.ndarray, length: int) -> np.ndarray:
    padded = np.zeros((length, *values.shape[1:]), values.dtype)
    padded[: len(values)] = values
    return padded


@kernel(*_TYPES, shape=_selection_shapes, host=True)
def _suppress(
    k: Kernel,
    boxes: Array,
    scores: Array,
    limit: Array,
    iou: Any = None,
    floor: Any = -np.inf,
    sigma: Any = 0,
) -> list[Array]:
    iou = k.attrs["iou_threshold"] if iou is None else iou
    _check_threshold(iou)
    k.check(sigma >= 0, "soft_nms_sigma must be >= 0")
    overlap = _intersection_over_union(boxes)
    taken, final = _best_boxes(overlap, scores, int(limit), float(iou), float(floor), float(sigma))
    length = int(limit) if k.attrs.get("pad_to_max_output_size") else len(taken)
    columns = [taken, final] if k.op.type == "NonMaxSuppressionV5" else [taken]
    return [*(_padded(column, length) for column in columns), np.int32(len(taken))][: len(k.op.outputs)]


@kernel("NonMaxSuppressionWithOverlaps", shape=_selection_shapes, host=True)
def _suppress_by_table(
    k: Kernel, table: Array, scores: Array, limit: Array, most: Array, floor: Array
) -> Array:
    return _best_boxes(lambda one, others: table[others, one], scores, int(limit), most, floor)[0]


def _combined_shapes(s: ShapeQuery) -> list[Shape]:
    batch, count, box_classes, corners = shapes.with_rank(s.shapes[0], 4)
    batch, _, classes = shapes.merge(s.shapes[1], (batch, count, None)) or ()
    shapes.merge_dims(corners, 4)
    shapes.merge((), *s.shapes[2:])
    if None not in (box_classes, classes) and box_classes not in (1, classes):
        raise ValueError(f"The third dimension of boxes must be 1 or the number of classes, {classes}")
    per_class, total = _count(s, 2), _count(s, 3)
    if s.attrs["pad_per_class"]:
        possible = shapes.multiply_dims(per_class, classes)
        total = None if total is None or possible is None else min(total, possible)
    return [(batch, total, 4), (batch, total), (batch, total), (batch,)]


@kernel("CombinedNonMaxSuppression", shape=_combined_shapes, host=True)
def _suppress_each_class(
    k: Kernel, boxes: Array, scores: Array, per_class: Array, total: Array, iou: Array, floor: Array
) -> list[Array]:
    _check_threshold(iou)
    batch, _, classes = scores.shape
    length = min(int(total), int(per_class) * classes) if k.attrs["pad_per_class"] else int(total)
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    # Here an overlap of exactly the threshold is allowed.
    iou = np.nextafter(iou, np.float32(2))
    results, counts = np.zeros((batch, length, 6), np.float32), np.zeros(batch, np.int32)
    for image in range(batch):
        found = [
            (*boxes[image, index, label], column[index], label)
            for label, column in enumerate(scores[image].T)
            for index in _select(
                _intersection_over_union(boxes[image, :, label]), column, int(per_class), iou, floor
            )
        ]
        best = sorted(found, key=lambda detection: -detection[4])[:length]
        results[image, : len(best)], counts[image] = np.reshape(best, (-1, 6)), len(best)
    corners = results[..., :4]
    return [
        corners.clip(0, 1) if k.attrs["clip_boxes"] else corners,
        results[..., 4],
        results[..., 5],
        counts,
    ]
