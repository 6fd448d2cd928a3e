"""The streaming metrics that compare a set of true classes with the `k` classes ranked highest."""

from typing import Any, NamedTuple

from stillflow.api.array.creation import ones_like
from stillflow.api.array.searching import where
from stillflow.api.array.shape import rank, reshape, shape
from stillflow.api.math.arithmetic import minimum
from stillflow.api.math.casts import cast, to_double, to_int64
from stillflow.api.math.reductions import cumsum, reduce_any, reduce_sum
from stillflow.api.nn.ranking import top_k
from stillflow.api.scores.running import Metric, collected, derived, running_sum
from stillflow.api.scores.weighting import weights_like
from stillflow.base import dtypes
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.sparse_tensor import convert_to_tensor_or_sparse_tensor
from stillflow.graph.tensor import Tensor


class _Sets(NamedTuple):
    """A set of classes for each example, along the last axis."""

    classes: Tensor
    present: Tensor
    """False for padding and for repeats."""

    def holds(self, classes: Tensor) -> Tensor:
        same = raw.Equal(classes[..., :, None], self.classes[..., None, :])
        return reduce_any(same & self.present[..., None, :], -1)

    def size(self, condition: Any = True) -> Tensor:
        return reduce_sum(to_double(self.present & condition), -1)


def _sets(classes: Tensor, present: Any = True, class_id: int | None = None) -> _Sets:
    present = ones_like(classes, dtypes.bool) & present
    places = raw.Range(0, shape(classes)[-1], 1)
    same = raw.Equal(classes[..., :, None], classes[..., None, :]) & present[..., None, :]
    present &= ~reduce_any(same & (places[:, None] > places[None, :]), -1)
    return _Sets(classes, present if class_id is None else present & raw.Equal(classes, class_id))


def _label_rows(labels: Any, ranked: Tensor) -> tuple[Tensor, Any]:
    """Dense or sparse labels with the rank of `ranked`, and which of their places are filled."""
    labels = convert_to_tensor_or_sparse_tensor(labels)
    present = None
    if not isinstance(labels, Tensor):
        places, sizes = labels.indices, labels.dense_shape
        present = raw.ScatterNd(places, ones_like(labels.values, dtypes.int32), sizes) > 0
        labels = raw.ScatterNd(places, labels.values, sizes)
    extra = rank(ranked) - rank(labels)
    rows = raw.ConcatV2([shape(labels), raw.Fill([extra], 1)], 0)
    return reshape(to_int64(labels), rows), True if present is None else reshape(present, rows)


def _named(name: str, k: int | None, class_id: int | None = None) -> str:
    return f"{name}_at_{'k' if k is None else k}" + ("" if class_id is None else f"_class{class_id}")


def _total(name: str, by_example: Tensor, weights: Any) -> Metric:
    return running_sum(name, reduce_sum(by_example * weights_like(weights, by_example)))


def _share_found(
    kind: str, labels: Any, ranked: Any, k: Any, class_id: Any, weights: Any, name: Any
) -> Metric:
    with name_scope(name, _named(kind, k, class_id), (ranked, labels, weights)):
        predicted = _sets(to_int64(ranked), class_id=class_id)
        true = _sets(*_label_rows(labels, predicted.classes), class_id)
        found = predicted.size(true.holds(predicted.classes))
        miss, wanted = ("false_positive", predicted) if kind == "precision" else ("false_negative", true)
        sums = [
            _total(_named("true_positive", k, class_id), found, weights),
            _total(_named(miss, k, class_id), wanted.size() - found, weights),
        ]
        return derived(lambda hits, misses: hits / (hits + misses), sums, "update")


def precision_at_top_k(
    labels: Any,
    predictions_idx: Any,
    k: int | None = None,
    class_id: int | None = None,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    return collected(
        _share_found("precision", labels, predictions_idx, k, class_id, weights, name),
        metrics_collections,
        updates_collections,
    )


def recall_at_top_k(
    labels: Any,
    predictions_idx: Any,
    k: int | None = None,
    class_id: int | None = None,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    return collected(
        _share_found("recall", labels, predictions_idx, k, class_id, weights, name),
        metrics_collections,
        updates_collections,
    )


def precision_at_k(
    labels: Any,
    predictions: Any,
    k: int,
    class_id: int | None = None,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    return precision_at_top_k(
        labels,
        top_k(predictions, k).indices,
        k,
        class_id,
        weights,
        metrics_collections,
        updates_collections,
        name,
    )


def recall_at_k(
    labels: Any,
    predictions: Any,
    k: int,
    class_id: int | None = None,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    return recall_at_top_k(
        labels,
        top_k(predictions, k).indices,
        k,
        class_id,
        weights,
        metrics_collections,
        updates_collections,
        name,
    )


def average_precision_at_top_k(
    labels: Any,
    predictions_idx: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
    num_classes: Any = None,
) -> Metric:
    ranked = to_int64(predictions_idx)
    k = ranked.shape[-1].value
    with name_scope(name, _named("average_precision", k), (ranked, labels, weights)):
        classes, present = _label_rows(labels, ranked)
        if num_classes is not None:
            classes = where(classes < to_int64(num_classes), classes, -ones_like(classes))
        true = _sets(classes, present)
        # Dense labels are padded with negative classes.
        relevant = reduce_sum(to_double(classes >= 0), -1) if present is True else true.size()
        hits = to_double(true.holds(ranked))
        precisions = cumsum(hits, -1) / cumsum(ones_like(hits), -1)
        averages = reduce_sum(precisions * hits, -1) / minimum(
            relevant, cast(shape(ranked)[-1], dtypes.float64)
        )
        sums = [_total("max_1", ones_like(averages), weights), _total("total", averages, weights)]
        return collected(
            derived(lambda count, total: raw.DivNoNan(total, count), sums),
            metrics_collections,
            updates_collections,
        )


def average_precision_at_k(
    labels: Any,
    predictions: Any,
    k: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    if k < 1:
        raise ValueError(f"Invalid k={k}.")
    predictions = convert_to_tensor(predictions)
    ranked = top_k(predictions, k).indices
    return average_precision_at_top_k(
        labels, ranked, weights, metrics_collections, updates_collections, name, shape(predictions)[-1]
    )
