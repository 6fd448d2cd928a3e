"""A head turns logits into the predictions, loss, metrics and exports of one kind of problem."""

import abc
from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.array.joining import concat
from stillflow.api.array.shape import reshape, shape
from stillflow.api.default_graph import get_collection
from stillflow.api.grouping import group
from stillflow.api.math.arithmetic import add_n, div_no_nan
from stillflow.api.math.casts import to_float
from stillflow.api.math.reductions import reduce_sum
from stillflow.api.saved_model.constants import DEFAULT_SERVING_SIGNATURE_DEF_KEY
from stillflow.api.scores.losses import Reduction, compute_weighted_loss
from stillflow.api.scores.means import mean
from stillflow.api.scores.running import Metric
from stillflow.api.scores.weighting import weights_like
from stillflow.api.summary.nodes import scalar
from stillflow.api.variables.global_step import get_global_step
from stillflow.frameworks.estimator.calling import call_with
from stillflow.frameworks.estimator.export_outputs import (
    ExportOutput,
    PredictOutput,
)
from stillflow.frameworks.estimator.spec import AVERAGE_LOSS_METRIC_KEY, EstimatorSpec, ModeKeys
from stillflow.graph.composite import Composite
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.keys import GraphKeys
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

Predictions = dict[str, Tensor]


def like_logits(what: str, values: Any, logits: Tensor, width: int) -> Tensor:
    """Labels or weights with a last axis of `width`, which they may leave out if it is 1."""
    if isinstance(values, Composite):
        raise ValueError(f"SparseTensor {what} are not supported. Convert them with tf.sparse.to_dense.")
    values = convert_to_tensor(values)
    wanted = logits.shape[:-1].concatenate([width])
    if not (
        wanted.is_compatible_with(values.shape)
        or (width == 1 and wanted[:-1].is_compatible_with(values.shape))
    ):
        raise ValueError(
            f"Mismatched {what} shape. Expected {wanted} but received {values.shape}. "
            "A classifier takes class numbers, not one-hot rows; a regressor needs label_dimension to match."
        )
    values = reshape(values, concat([shape(logits)[:-1], [width]], 0))
    values.set_shape(wanted)
    return values


class Head(abc.ABC):
    def __init__(
        self, logits_dimension: int, weight_column: Any, loss_reduction: str, loss_fn: Any, name: str | None
    ) -> None:
        if loss_reduction not in Reduction.all() or loss_reduction == Reduction.NONE:
            raise ValueError(f"Invalid loss_reduction: {loss_reduction}")
        self.logits_dimension, self.name = logits_dimension, name
        self._weight_column, self._loss_reduction, self._loss_fn = weight_column, loss_reduction, loss_fn

    @abc.abstractmethod
    def _predictions(self, logits: Tensor) -> Predictions: ...

    @abc.abstractmethod
    def _served(self, predictions: Predictions) -> dict[str, ExportOutput]:
        """The default comes first."""

    @abc.abstractmethod
    def _labels(self, labels: Any, logits: Tensor) -> Tensor: ...

    @abc.abstractmethod
    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor: ...

    @abc.abstractmethod
    def _metrics(self, labels: Tensor, predictions: Predictions, weights: Any) -> dict[str, Metric]: ...

    def _key(self, name: str) -> str:
        return f"{name}/{self.name}" if self.name else name

    def _weights(self, features: Any, logits: Tensor) -> Any:
        if (column := self._weight_column) is None:
            return 1.0
        weights = convert_to_tensor(features[getattr(column, "key", column)])
        if normalize := getattr(column, "normalizer_fn", None):
            weights = normalize(weights)
        by_output = (
            weights.shape.rank == logits.shape.rank and weights.shape[-1].value == self.logits_dimension
        )
        return to_float(like_logits("weights", weights, logits, self.logits_dimension if by_output else 1))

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
        with name_scope(self.name, "head"):
            logits = to_float(logits)
            logits.shape[-1:].assert_is_compatible_with([self.logits_dimension])
            with name_scope("predictions"):
                predictions = self._predictions(logits)
            if mode == ModeKeys.PREDICT:
                served = self._served(predictions)
                default = {DEFAULT_SERVING_SIGNATURE_DEF_KEY: next(iter(served.values()))}
                return EstimatorSpec(
                    mode,
                    predictions,
                    export_outputs={**served, **default, "predict": PredictOutput(predictions)},
                )
            if labels is None:
                raise ValueError(
                    "You must provide a labels Tensor. Given: None. Have input_fn give (features, labels)."
                )
            labels, weights = self._labels(labels, logits), self._weights(features, logits)
            losses = call_with(self._loss_fn or self._losses, labels=labels, logits=logits, features=features)
            plain = compute_weighted_loss(losses, weights, reduction=self._loss_reduction)
            penalties = (
                {"regularization_loss": add_n(list(regularization_losses))} if regularization_losses else {}
            )
            loss = add_n([plain, *penalties.values()])
            if mode == ModeKeys.EVAL:
                metrics = {
                    AVERAGE_LOSS_METRIC_KEY: mean(losses, weights),
                    **self._metrics(labels, predictions, weights),
                }
                metrics |= {name: mean(value) for name, value in penalties.items()}
                return EstimatorSpec(
                    mode, predictions, loss, None, {self._key(k): v for k, v in metrics.items()}
                )
            if (optimizer is None) == (train_op_fn is None):
                raise ValueError("Exactly one of train_op_fn and optimizer must be set.")
            step = train_op_fn(loss) if train_op_fn else optimizer.minimize(loss, get_global_step())
            shown = {"loss": loss, **penalties}
            if self._loss_reduction == Reduction.SUM:
                shown[AVERAGE_LOSS_METRIC_KEY] = div_no_nan(plain, reduce_sum(weights_like(weights, losses)))
        with name_scope(""):
            for name, value in shown.items():
                scalar(self._key(name), value)
        return EstimatorSpec(mode, predictions, loss, group(step, get_collection(GraphKeys.UPDATE_OPS)))
