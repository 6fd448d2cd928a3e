"""`tf.contrib.metrics`: `tf.metrics` with the predictions first, and some metrics of its own."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from stillflow.api.array.creation import zeros
from stillflow.api.array.joining import concat
from stillflow.api.array.shape import reshape
from stillflow.api.grouping import identity
from stillflow.api.math.arithmetic import div_no_nan
from stillflow.api.math.casts import cast, to_float
from stillflow.api.math.counting import confusion_matrix
from stillflow.api.math.elementwise import sqrt
from stillflow.api.math.reductions import reduce_max, reduce_sum
from stillflow.api.nn.ranking import in_top_k
from stillflow.api.scores import means, outcomes, rankings
from stillflow.api.scores.outcomes import FN, FP, TN, TP
from stillflow.api.scores.running import Metric, collected, derived, running_sum, running_sums
from stillflow.api.scores.weighting import aligned, weights_like
from stillflow.api.variables.scope import variable_scope
from stillflow.api.variables.updates import assign
from stillflow.api.variables.variable import Variable
from stillflow.base import dtypes
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.keys import GraphKeys
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def _predictions_first(metric: Callable[..., Metric], prefix: str = "streaming") -> Callable[..., Metric]:
    labels, predictions, *others = inspect.signature(metric).parameters.values()

    @functools.wraps(metric)
    def swapped(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Metric:
        return metric(labels, predictions, *args, **kwargs)

    vars(swapped)["__signature__"] = inspect.Signature([predictions, labels, *others])
    swapped.__name__ = swapped.__qualname__ = f"{prefix}_{metric.__name__}"
    return swapped


streaming_accuracy = _predictions_first(means.accuracy)
streaming_mean_absolute_error = _predictions_first(means.mean_absolute_error)
streaming_mean_cosine_distance = _predictions_first(means.mean_cosine_distance)
streaming_mean_iou = _predictions_first(means.mean_iou)
streaming_mean_relative_error = _predictions_first(means.mean_relative_error)
streaming_mean_squared_error = _predictions_first(means.mean_squared_error)
streaming_root_mean_squared_error = _predictions_first(means.root_mean_squared_error)
streaming_auc = _predictions_first(outcomes.auc)
streaming_precision = _predictions_first(outcomes.precision)
streaming_recall = _predictions_first(outcomes.recall)
streaming_precision_at_thresholds = _predictions_first(outcomes.precision_at_thresholds)
streaming_recall_at_thresholds = _predictions_first(outcomes.recall_at_thresholds)
streaming_sensitivity_at_specificity = _predictions_first(outcomes.sensitivity_at_specificity)
streaming_specificity_at_sensitivity = _predictions_first(outcomes.specificity_at_sensitivity)
streaming_true_positives = _predictions_first(outcomes.true_positives)
streaming_true_negatives = _predictions_first(outcomes.true_negatives)
streaming_false_positives = _predictions_first(outcomes.false_positives)
streaming_false_negatives = _predictions_first(outcomes.false_negatives)
streaming_true_positives_at_thresholds = _predictions_first(outcomes.true_positives_at_thresholds)
streaming_true_negatives_at_thresholds = _predictions_first(outcomes.true_negatives_at_thresholds)
streaming_false_positives_at_thresholds = _predictions_first(outcomes.false_positives_at_thresholds)
streaming_false_negatives_at_thresholds = _predictions_first(outcomes.false_negatives_at_thresholds)
streaming_false_positive_rate = _predictions_first(outcomes.share("false_positive_rate", FP, TN))
streaming_false_negative_rate = _predictions_first(outcomes.share("false_negative_rate", FN, TP))
streaming_false_positive_rate_at_thresholds = _predictions_first(
    outcomes.share_at_thresholds("false_positive_rate_at_thresholds", FP, TN)
)
streaming_false_negative_rate_at_thresholds = _predictions_first(
    outcomes.share_at_thresholds("false_negative_rate_at_thresholds", FN, TP)
)
streaming_sparse_average_precision_at_k = _predictions_first(
    rankings.average_precision_at_k, "streaming_sparse"
)
streaming_sparse_precision_at_k = _predictions_first(rankings.precision_at_k, "streaming_sparse")
streaming_sparse_recall_at_k = _predictions_first(rankings.recall_at_k, "streaming_sparse")


def streaming_sparse_precision_at_top_k(
    top_k_predictions: Any,
    labels: Any,
    class_id: int | None = None,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    return rankings.precision_at_top_k(
        labels, top_k_predictions, None, class_id, weights, metrics_collections, updates_collections, name
    )


def sparse_recall_at_top_k(
    labels: Any,
    top_k_predictions: Any,
    class_id: int | None = None,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    return rankings.recall_at_top_k(
        labels, top_k_predictions, None, class_id, weights, metrics_collections, updates_collections, name
    )


def streaming_sparse_average_precision_at_top_k(
    top_k_predictions: Any,
    labels: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    return rankings.average_precision_at_top_k(
        labels, top_k_predictions, weights, metrics_collections, updates_collections, name
    )


def streaming_recall_at_k(
    predictions: Any,
    labels: Any,
    k: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    return means.mean(
        in_top_k(predictions, labels, k),
        weights,
        metrics_collections,
        updates_collections,
        name or f"recall_at_{k}",
    )


def accuracy(predictions: Any, labels: Any, weights: Any = None, name: str | None = None) -> Tensor:
    """Of one batch."""
    if labels.dtype.is_floating or not labels.dtype.is_compatible_with(predictions.dtype):
        raise ValueError(
            "Labels and predictions should share a bool, integer or string dtype, "
            f"but have {labels.dtype!r} and {predictions.dtype!r}"
        )
    with name_scope(name, "accuracy", [predictions, labels]):
        correct = to_float(raw.Equal(predictions, labels))
        weights = raw.OnesLike(correct) * to_float(1 if weights is None else weights)
        return reduce_sum(correct * weights) / reduce_sum(weights)


def count(
    values: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    with variable_scope(name, "count", (values, weights)):
        _, values, weights = aligned(None, values, weights)
        ones = raw.Fill(raw.Shape(values), 1.0)
        total, update = running_sum("count", reduce_sum(weights_like(weights, ones)))
        return collected((identity(total), update), metrics_collections, updates_collections)


def f1_score(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The best over all thresholds."""

    def best(tp: Tensor, fn: Tensor, fp: Tensor) -> Tensor:
        precision, recall = outcomes.fraction(tp, fp), outcomes.fraction(tp, fn)
        return reduce_max(2 * precision * outcomes.fraction(recall, precision))

    with variable_scope(name, "f1", (labels, predictions, weights)):
        thresholds = outcomes.even_thresholds(num_thresholds)
        sums = outcomes.counts_at((TP, FN, FP), labels, predictions, thresholds, weights)
        return collected(derived(best, sums), metrics_collections, updates_collections)


def cohen_kappa(
    labels: Any,
    predictions_idx: Any,
    num_classes: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    def kappa(agreed: Tensor, true: Tensor, predicted: Tensor) -> Tensor:
        total = reduce_sum(true)
        by_chance = div_no_nan(reduce_sum(true * predicted), total)
        return div_no_nan(reduce_sum(agreed) - by_chance, total - by_chance)

    with variable_scope(name, "cohen_kappa", (labels, predictions_idx, weights)):
        labels, predictions, weights = means.flat_classes(labels, predictions_idx, weights)
        matrix = confusion_matrix(labels, predictions, num_classes, dtypes.float64, weights=weights)
        batch = {"po": raw.DiagPart(matrix), "pe_row": reduce_sum(matrix, 1), "pe_col": reduce_sum(matrix, 0)}
        return collected(
            derived(kappa, running_sums(batch, [num_classes])), metrics_collections, updates_collections
        )


def _moments(predictions: Any, labels: Any, weights: Any) -> list[Metric]:
    """The sums of 1, x, y, xy, xx and yy, in float64 since their differences are wanted."""
    y, x, weights = aligned(labels, predictions, weights)
    x, y = cast(x, dtypes.float64), cast(y, dtypes.float64)
    weights = weights_like(weights, y)
    terms = {"count": 1, "x": x, "y": y, "xy": x * y, "xx": x * x, "yy": y * y}
    return running_sums({name: reduce_sum(weights * term) for name, term in terms.items()})


def _covariance(n: Tensor, x: Tensor, y: Tensor, xy: Tensor, *_: Tensor) -> Tensor:
    return raw.Select(n > 1, to_float((xy - x * y / n) / (n - 1)), float("nan"))


def _correlation(n: Tensor, x: Tensor, y: Tensor, xy: Tensor, xx: Tensor, yy: Tensor) -> Tensor:
    return _covariance(n, x, y, xy) / (sqrt(_covariance(n, x, x, xx)) * sqrt(_covariance(n, y, y, yy)))


def streaming_covariance(
    predictions: Any,
    labels: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    with variable_scope(name, "covariance", (predictions, labels, weights)):
        return collected(
            derived(_covariance, _moments(predictions, labels, weights)),
            metrics_collections,
            updates_collections,
        )


def streaming_pearson_correlation(
    predictions: Any,
    labels: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    with variable_scope(name, "pearson_r", (predictions, labels, weights)):
        return collected(
            derived(_correlation, _moments(predictions, labels, weights)),
            metrics_collections,
            updates_collections,
        )


def streaming_concat(
    values: Any,
    axis: int = 0,
    max_size: int | None = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """All the batches so far, joined. The update op gives their length."""
    with variable_scope(name, "streaming_concat", (values,)):
        values = convert_to_tensor(values)
        sizes = values.shape.as_list()
        sizes[axis] = 0
        if None in sizes:
            raise ValueError(
                "all dimensions of `values` other than the one to concatenate along must be known"
            )
        collections = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
        kept = Variable(
            zeros(sizes, values.dtype),
            False,
            collections,
            validate_shape=False,
            name="array",
            use_resource=False,
        )
        sizes[axis] = -1
        joined = concat([kept, values], axis)[(slice(None),) * (axis % len(sizes)) + (slice(max_size),)]
        update = raw.Shape(assign(kept, joined, validate_shape=False))[axis]
        return collected((reshape(kept, sizes), update), metrics_collections, updates_collections)


def aggregate_metrics(*value_update_tuples: Metric) -> tuple[list[Any], list[Any]]:
    if not value_update_tuples:
        raise ValueError("Expected at least one value_tensor/update_op pair")
    values, updates = zip(*value_update_tuples)
    return list(values), list(updates)


def aggregate_metric_map(names_to_tuples: Mapping[str, Metric]) -> tuple[dict[str, Any], dict[str, Any]]:
    values, updates = aggregate_metrics(*names_to_tuples.values())
    return dict(zip(names_to_tuples, values)), dict(zip(names_to_tuples, updates))
