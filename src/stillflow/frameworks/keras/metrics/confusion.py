"""Metrics made of the counts of right and wrong classifications."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.api.array.creation import one_hot, ones_like
from stillflow.api.math.arithmetic import div_no_nan
from stillflow.api.math.casts import cast
from stillflow.api.math.counting import confusion_matrix
from stillflow.api.math.reductions import argmin, reduce_sum
from stillflow.api.nn.ranking import top_k as largest
from stillflow.api.scores import means, outcomes
from stillflow.api.scores.outcomes import EPSILON, FN, FP, TN, TP
from stillflow.frameworks.layers.metrics import Metric
from stillflow.frameworks.layers.weighting import aligned, weighted
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def _share(part: Any, rest: Any) -> Tensor:
    return div_no_nan(part, part + rest)


class _Counts(Metric):
    """Has a variable for each of `_outcomes`, with a count for each threshold."""

    _outcomes: tuple[str, ...] = (TP, TN, FP, FN)

    def _count_at(self, thresholds: Sequence[float]) -> None:
        self.thresholds = [float(cut) for cut in thresholds]
        for outcome in self._outcomes:
            name = outcome if len(self._outcomes) > 1 else "accumulator"
            setattr(self, name, self.add_weight(name, [len(thresholds)], initializer="zeros"))

    def _candidates(self, y_true: Tensor, y_pred: Tensor, weights: Tensor) -> tuple[Tensor, ...]:
        return y_true, y_pred, weights

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        y_true, y_pred = aligned(y_true, cast(y_pred, self.dtype))
        y_true, y_pred, weights = self._candidates(y_true, y_pred, weighted(ones_like(y_pred), sample_weight))
        counts = outcomes.batch_counts(self._outcomes, y_true, y_pred, self.thresholds, weights)
        for variable, count in zip(self.weights, counts):
            variable.assign_add(cast(count, self.dtype), read_value=False)


class _AtThresholds(_Counts):
    def __init__(self, thresholds: Any = None, name: str | None = None, dtype: Any = None) -> None:
        super().__init__(name, dtype)
        self.init_thresholds = thresholds
        cuts = [0.5] if thresholds is None else list(np.ravel(thresholds))
        if not all(cut is not None and 0 <= cut <= 1 for cut in cuts):
            raise ValueError(f"Threshold values must be in [0, 1]. Received: {thresholds}")
        self._count_at(cuts)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"thresholds": self.init_thresholds}

    def result(self) -> Any:
        values = self.weights[0] if len(self._outcomes) == 1 else _share(*self.weights)
        return values[0] if len(self.thresholds) == 1 else raw.Identity(values)


class TruePositives(_AtThresholds):
    _outcomes = (TP,)


class TrueNegatives(_AtThresholds):
    _outcomes = (TN,)


class FalsePositives(_AtThresholds):
    _outcomes = (FP,)


class FalseNegatives(_AtThresholds):
    _outcomes = (FN,)


class _Retrieval(_AtThresholds):
    def __init__(
        self,
        thresholds: Any = None,
        top_k: int | None = None,
        class_id: int | None = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(thresholds, name, dtype)
        self._configure(top_k=top_k, class_id=class_id)

    def _candidates(self, y_true: Tensor, y_pred: Tensor, weights: Tensor) -> tuple[Tensor, ...]:
        if self.top_k is not None:
            chosen = reduce_sum(
                one_hot(largest(y_pred, self.top_k).indices, raw.Shape(y_pred)[-1], dtype=y_pred.dtype), -2
            )
            y_pred = chosen if self.init_thresholds is None else chosen * y_pred
        return tuple(x if self.class_id is None else x[..., self.class_id] for x in (y_true, y_pred, weights))


class Precision(_Retrieval, Metric):
    _outcomes = (TP, FP)


class Recall(_Retrieval, Metric):
    _outcomes = (TP, FN)


class _Curve(_Counts):
    @property
    def _sensitivity(self) -> Tensor:
        return _share(self.true_positives, self.false_negatives)

    @property
    def _specificity(self) -> Tensor:
        return _share(self.true_negatives, self.false_positives)


class _AtOperatingPoint(_Curve):
    def __init__(self, num_thresholds: int, name: str | None, dtype: Any, **rate: float) -> None:
        super().__init__(name, dtype)
        outcomes.require_rate(*next(iter(rate.items())))
        self._configure(num_thresholds=num_thresholds, **rate)
        self._count_at(
            [0.5] if num_thresholds == 1 else [0.0, *outcomes.even_thresholds(num_thresholds, 1.0)[1:]]
        )


class SensitivityAtSpecificity(_AtOperatingPoint):
    def __init__(
        self, specificity: float, num_thresholds: int = 200, name: str | None = None, dtype: Any = None
    ) -> None:
        super().__init__(num_thresholds, name, dtype, specificity=specificity)

    def result(self) -> Any:
        return raw.Gather(self._sensitivity, argmin(abs(self._specificity - self.specificity), 0))


class SpecificityAtSensitivity(_AtOperatingPoint):
    def __init__(
        self, sensitivity: float, num_thresholds: int = 200, name: str | None = None, dtype: Any = None
    ) -> None:
        super().__init__(num_thresholds, name, dtype, sensitivity=sensitivity)

    def result(self) -> Any:
        return raw.Gather(self._specificity, argmin(abs(self._sensitivity - self.sensitivity), 0))


class AUC(_Curve, Metric):
    def __init__(
        self,
        num_thresholds: int = 200,
        curve: str = "ROC",
        summation_method: str = "interpolation",
        name: str | None = None,
        dtype: Any = None,
        thresholds: Any = None,
    ) -> None:
        super().__init__(name, dtype)
        if curve.upper() not in ("ROC", "PR") or summation_method not in (
            "interpolation",
            "minoring",
            "majoring",
        ):
            raise ValueError(
                f"Invalid curve {curve!r} or summation method {summation_method!r}. Use 'ROC' or 'PR', and "
                "'interpolation', 'minoring' or 'majoring'."
            )
        if thresholds is None and num_thresholds <= 1:
            raise ValueError(f"`num_thresholds` must be > 1. Received: {num_thresholds}")
        inner = [
            float(cut)
            for cut in (
                outcomes.even_thresholds(num_thresholds)[1:-1] if thresholds is None else sorted(thresholds)
            )
        ]
        self._configure(
            num_thresholds=len(inner) + 2,
            curve=curve.upper(),
            summation_method=summation_method,
        )
        self._count_at([-EPSILON, *inner, 1 + EPSILON])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"thresholds": self.thresholds[1:-1]}

    def interpolate_pr_auc(self) -> Any:
        tp, tn, fp, fn = self.weights
        return outcomes.interpolated_precision_area(tp, fn, tn, fp)

    def result(self) -> Any:
        tp, tn, fp, _ = self.weights
        if (self.curve, self.summation_method) == ("PR", "interpolation"):
            return self.interpolate_pr_auc()
        x, y = (
            (_share(fp, tn), self._sensitivity)
            if self.curve == "ROC"
            else (self._sensitivity, _share(tp, fp))
        )
        return outcomes.area_under(x, y, self.summation_method.replace("interpolation", "trapezoidal"))


class MeanIoU(Metric):
    def __init__(self, num_classes: int, name: str | None = None, dtype: Any = None) -> None:
        super().__init__(name, dtype)
        self._configure(num_classes=num_classes)
        self.total_cm = self.add_weight(
            "total_confusion_matrix", [num_classes] * 2, initializer="zeros", dtype="float64"
        )

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        weights = weighted(ones_like(cast(y_pred, "float64")), sample_weight)
        labels, predictions, weights = means.flat_classes(y_true, y_pred, weights)
        self.total_cm.assign_add(
            confusion_matrix(labels, predictions, self.num_classes, "float64", weights=weights),
            read_value=False,
        )

    def result(self) -> Any:
        return cast(means.iou_of(self.total_cm), self.dtype)
