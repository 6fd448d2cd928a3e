"""Heads for several answers at once: any number of labels for an example, and several tasks for a model."""

from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.array.joining import split
from stillflow.api.array.shape import shape
from stillflow.api.array.tiling import tile
from stillflow.api.grouping import no_op
from stillflow.api.lookup.vocabularies import index_table_from_tensor
from stillflow.api.math.arithmetic import add_n
from stillflow.api.math.casts import to_float, to_int64
from stillflow.api.math.elementwise import sigmoid
from stillflow.api.math.reductions import reduce_mean
from stillflow.api.nn.losses import sigmoid_cross_entropy_with_logits
from stillflow.api.saved_model.constants import DEFAULT_SERVING_SIGNATURE_DEF_KEY
from stillflow.api.scores import outcomes
from stillflow.api.scores.losses import Reduction
from stillflow.api.scores.means import accuracy, mean
from stillflow.api.scores.running import Metric
from stillflow.api.sparse.conversion import to_indicator
from stillflow.base import dtypes
from stillflow.frameworks.estimator.export_outputs import ClassificationOutput, ExportOutput, PredictOutput
from stillflow.frameworks.estimator.head import (
    Head,
    LossSpec,
    Predictions,
    StandardHead,
    checked_labels,
    summary_key,
    training_step,
    with_update_ops,
)
from stillflow.frameworks.estimator.heads import within
from stillflow.frameworks.estimator.keys import MetricKeys
from stillflow.frameworks.estimator.spec import EstimatorSpec, ModeKeys
from stillflow.graph.convert import constant
from stillflow.graph.sparse_tensor import SparseTensor
from stillflow.graph.tensor import Tensor


class MultiLabelHead(StandardHead):
    pr_summation = "trapezoidal"

    def __init__(
        self, n_classes: int, thresholds: Any, label_vocabulary: Any, reported_classes: Any, *options: Any
    ) -> None:
        if n_classes is None or n_classes < 2:
            raise ValueError(f"n_classes must be > 1 for multi-label classification. Given: {n_classes}")
        if label_vocabulary is not None and len(label_vocabulary) != n_classes:
            raise ValueError(f"Length of label_vocabulary must be n_classes ({n_classes}).")
        super().__init__(n_classes, *options)
        self._thresholds, self._vocabulary = thresholds or (), label_vocabulary
        self._reported = [
            list(label_vocabulary or ()).index(each) if isinstance(each, str) else each
            for each in reported_classes or ()
        ]

    def _predictions(self, logits: Tensor) -> Predictions:
        return {"logits": logits, "probabilities": sigmoid(logits, "probabilities")}

    def _served(self, predictions: Predictions) -> dict[str, ExportOutput]:
        scores = predictions["probabilities"]
        names = constant([list(self._vocabulary or map(str, range(self.logits_dimension)))])
        return {"classification": ClassificationOutput(scores, tile(names, [shape(scores)[0], 1]))}

    def _labels(self, labels: Any, logits: Tensor) -> Tensor:
        """Sparse labels list an example's classes, and dense ones mark them."""
        count = self.logits_dimension
        if isinstance(labels, SparseTensor):
            ids = labels.values
            if ids.dtype is dtypes.string:
                if not self._vocabulary:
                    raise ValueError("Labels that are strings need a label_vocabulary.")
                ids = index_table_from_tensor(tuple(self._vocabulary)).lookup(ids)
            ids = within(
                to_int64(ids),
                count - 1,
                f"labels must be an integer SparseTensor with values in [0, {count}).",
            )
            labels = to_int64(to_indicator(labels.with_values(ids), count))
        rule = "labels must be an integer indicator Tensor with values in [0, 1]."
        return within(checked_labels(labels, logits, count), 1, rule)

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        by_class = sigmoid_cross_entropy_with_logits(labels=to_float(labels), logits=logits)
        return reduce_mean(by_class, -1, keepdims=True)

    def _areas(self, keys: Sequence[str], labels: Tensor, chance: Tensor, weights: Any) -> dict[str, Metric]:
        under_pr = outcomes.auc(labels, chance, weights, curve="PR", summation_method=self.pr_summation)
        return dict(zip(keys, [outcomes.auc(labels, chance, weights), under_pr]))

    def _metrics(self, labels: Tensor, predictions: Predictions, weights: Any) -> dict[str, Metric]:
        chance = predictions["probabilities"]
        metrics = self._areas([MetricKeys.AUC, MetricKeys.AUC_PR], labels, chance, weights)
        for threshold in self._thresholds:
            decided = chance > threshold
            metrics[MetricKeys.ACCURACY_AT_THRESHOLD % threshold] = accuracy(labels, decided, weights)
            metrics[MetricKeys.PRECISION_AT_THRESHOLD % threshold] = outcomes.precision(
                labels, decided, weights
            )
            metrics[MetricKeys.RECALL_AT_THRESHOLD % threshold] = outcomes.recall(labels, decided, weights)
        for index in self._reported:
            name = self._vocabulary[index] if self._vocabulary else f"class{index}"
            own_labels, own_chance = labels[..., index : index + 1], chance[..., index : index + 1]
            metrics[MetricKeys.PROBABILITY_MEAN_AT_NAME % name] = mean(own_chance, weights)
            keys = [MetricKeys.AUC_AT_NAME % name, MetricKeys.AUC_PR_AT_NAME % name]
            metrics |= self._areas(keys, own_labels, own_chance, weights)
        return metrics


def multi_label_head(
    n_classes: int,
    weight_column: Any = None,
    thresholds: Sequence[float] | None = None,
    label_vocabulary: Any = None,
    loss_reduction: str = Reduction.SUM_OVER_BATCH_SIZE,
    loss_fn: Any = None,
    classes_for_class_based_metrics: Any = None,
    name: str | None = None,
) -> Head:
    options = weight_column, loss_reduction, loss_fn, name
    return MultiLabelHead(n_classes, thresholds, label_vocabulary, classes_for_class_based_metrics, *options)


class MultiHead(Head):
    def __init__(self, heads: Sequence[Any], head_weights: Sequence[float] | None = None) -> None:
        if not heads or not all(head.name for head in heads):
            raise ValueError(
                f"Must specify heads, and all given heads must have name specified. Given: {heads}"
            )
        if head_weights and len(head_weights) != len(heads):
            raise ValueError(f"There are {len(heads)} heads and {len(head_weights)} head_weights.")
        self._heads, self._head_weights = tuple(heads), tuple(head_weights or [1.0] * len(heads))

    @property
    def name(self) -> str:
        return "_".join(head.name for head in self._heads)

    @property
    def logits_dimension(self) -> int:
        return sum(head.logits_dimension for head in self._heads)

    def split_logits(self, logits: Any) -> dict[str, Tensor]:
        if isinstance(logits, dict):
            return logits
        parts = split(logits, [head.logits_dimension for head in self._heads], -1)
        return {head.name: part for head, part in zip(self._heads, parts)}

    def total(self, losses: Sequence[Tensor], regularization_losses: Sequence[Tensor] | None) -> Tensor:
        weighted = [loss * weight for loss, weight in zip(losses, self._head_weights)]
        return add_n([*weighted, *(regularization_losses or ())])

    def create_loss(self, features: Any, mode: str, logits: Any, labels: Any) -> LossSpec:
        logits = self.split_logits(logits)
        parts = {h.name: h.create_loss(features, mode, logits[h.name], labels[h.name]) for h in self._heads}
        scales = dict(zip(parts, self._head_weights))
        return LossSpec(
            self.total([part.training_loss for part in parts.values()], None),
            {name: part.unreduced_loss for name, part in parts.items()},
            {name: part.weights * scales[name] for name, part in parts.items()},
            {name: part.processed_labels for name, part in parts.items()},
        )

    @staticmethod
    def _exports(specs: dict[str, EstimatorSpec]) -> dict[str, ExportOutput]:
        default = DEFAULT_SERVING_SIGNATURE_DEF_KEY
        exports = {default: next(iter(specs.values())).export_outputs[default]}
        merged: dict[str, Tensor] = {}
        for name, spec in specs.items():
            for key, output in spec.export_outputs.items():
                exports[name if key == default else f"{name}/{key}"] = output
                if key == "predict" and isinstance(output, PredictOutput):
                    merged |= {f"{name}/{part}": tensor for part, tensor in output.outputs.items()}
        return exports | {"predict": PredictOutput(merged)}

    def create_estimator_spec(
        self,
        features: Any,
        mode: str,
        logits: Any,
        labels: Any = None,
        optimizer: Any = None,
        train_op_fn: Callable[[Tensor], Any] | None = None,
        regularization_losses: Sequence[Tensor] | None = None,
    ) -> EstimatorSpec:
        if labels is not None and not isinstance(labels, dict):
            raise ValueError(f"labels must be a dict, by the heads' names. Given: {labels}")
        logits = self.split_logits(logits)
        specs = {
            head.name: head.create_estimator_spec(
                features,
                mode,
                logits[head.name],
                labels and labels[head.name],
                train_op_fn=lambda loss: no_op(),
            )
            for head in self._heads
        }
        predictions = {(name, key): x for name, spec in specs.items() for key, x in spec.predictions.items()}
        if mode == ModeKeys.PREDICT:
            return EstimatorSpec(mode, predictions, export_outputs=self._exports(specs))
        loss = self.total([spec.loss for spec in specs.values()], regularization_losses)
        if mode == ModeKeys.TRAIN:
            return EstimatorSpec(
                mode, predictions, loss, with_update_ops(training_step(loss, optimizer, train_op_fn))
            )
        metrics = {key: x for spec in specs.values() for key, x in spec.eval_metric_ops.items()}
        metrics |= {summary_key(name, MetricKeys.LOSS): mean(spec.loss) for name, spec in specs.items()}
        if regularization_losses:
            metrics[MetricKeys.LOSS_REGULARIZATION] = mean(add_n(list(regularization_losses)))
        return EstimatorSpec(mode, predictions, loss, None, metrics)


def multi_head(heads: Sequence[Head], head_weights: Sequence[float] | None = None) -> Head:
    return MultiHead(heads, head_weights)
