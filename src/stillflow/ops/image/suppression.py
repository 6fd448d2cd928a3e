"""Non-max suppression: taking the best boxes in turn, and dropping those that overlap one already taken."""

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
    limit = _count(s, 2)
    selected: Shape = (limit if s.attrs.get("pad_to_max_output_size") else None,)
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
    scores = scores.astype(np.float32)
    arguments = _intersection_over_union(boxes), scores, int(limit), float(iou), float(floor)
    taken = np.array(_select_softly(*arguments, float(sigma)) if sigma else _select(*arguments), np.int32)
    length = int(limit) if k.attrs.get("pad_to_max_output_size") else len(taken)
    columns = [taken, scores[taken]] if k.op.type == "NonMaxSuppressionV5" else [taken]
    return [*(_padded(column, length) for column in columns), np.int32(len(taken))][: len(k.op.outputs)]


@kernel("NonMaxSuppressionWithOverlaps", shape=_selection_shapes, host=True)
def _suppress_by_table(
    k: Kernel, table: Array, scores: Array, limit: Array, most: Array, floor: Array
) -> Array:
    return np.array(_select(lambda one, others: table[others, one], scores, int(limit), most, floor))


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
