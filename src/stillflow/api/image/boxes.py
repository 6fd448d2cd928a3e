"""Bounding boxes: suppressing overlaps, drawing, and choosing one at random."""

import math
from typing import Any, NamedTuple

from stillflow.base.named import named
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


class DistortedBox(NamedTuple):
    begin: Tensor
    size: Tensor
    bboxes: Tensor


class Detections(NamedTuple):
    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


class Selection(NamedTuple):
    selected_indices: Tensor
    valid_outputs: Tensor


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "non_max_suppression"):
        return raw.NonMaxSuppressionV3(boxes, scores, max_output_size, iou_threshold, score_threshold)


def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> Selection:
    with name_scope(name, "non_max_suppression_padded"):
        inputs = boxes, scores, max_output_size, iou_threshold, score_threshold
        return Selection(*raw.NonMaxSuppressionV4(*inputs, pad_to_max_output_size=pad_to_max_output_size))


def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "non_max_suppression_with_scores"):
        inputs = boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma
        return raw.NonMaxSuppressionV5(*inputs)[:2]


@named("non_max_suppression_with_overlaps")
def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "non_max_suppression_overlaps"):
        return raw.NonMaxSuppressionWithOverlaps(
            overlaps, scores, max_output_size, overlap_threshold, score_threshold
        )


def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Detections:
    with name_scope(name, "combined_non_max_suppression"):
        inputs = boxes, scores, max_output_size_per_class, max_total_size, iou_threshold, score_threshold
        return Detections(
            *raw.CombinedNonMaxSuppression(*inputs, pad_per_class=pad_per_class, clip_boxes=clip_boxes)
        )


def draw_bounding_boxes(images: Any, boxes: Any, name: str | None = None, colors: Any = None) -> Tensor:
    if colors is None:
        return raw.DrawBoundingBoxes(images, boxes, name=name)
    return raw.DrawBoundingBoxesV2(images, boxes, colors, name=name)


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> DistortedBox:
    """The graph's seed has no effect on this op, as in 1.15."""
    with name_scope(name, "sample_distorted_bounding_box"):
        outputs = raw.SampleDistortedBoundingBoxV2(
            image_size,
            bounding_boxes,
            min_object_covered,
            seed=seed,
            seed2=seed2,
            aspect_ratio_range=aspect_ratio_range,
            area_range=area_range,
            max_attempts=max_attempts,
            use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
            name=name,
        )
        return DistortedBox(*outputs)
