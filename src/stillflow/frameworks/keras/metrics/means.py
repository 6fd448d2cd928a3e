"""Metrics that are the mean of some function of each example."""

from typing import Any

from stillflow.api.array.shape import reshape, squeeze
from stillflow.api.math.arithmetic import div_no_nan
from stillflow.api.math.casts import cast
from stillflow.api.math.reductions import argmax
from stillflow.api.nn.ranking import in_top_k
from stillflow.base.signatures import with_defaults
from stillflow.frameworks.keras import losses
from stillflow.frameworks.layers.metrics import Mean, MeanMetricWrapper
from stillflow.frameworks.layers.settings import floatx
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


def accuracy(y_true: Any, y_pred: Any) -> Tensor:
    y_true = convert_to_tensor(y_true)
    return cast(raw.Equal(y_true, cast(y_pred, y_true.dtype.base_dtype)), floatx())


def binary_accuracy(y_true: Any, y_pred: Any, threshold: float = 0.5) -> Tensor:
    return raw.Mean(accuracy(y_true, convert_to_tensor(y_pred) > threshold), -1)


def categorical_accuracy(y_true: Any, y_pred: Any) -> Tensor:
    return accuracy(argmax(y_true, -1), argmax(y_pred, -1))


def sparse_categorical_accuracy(y_true: Any, y_pred: Any) -> Tensor:
    y_true, y_pred = convert_to_tensor(y_true), convert_to_tensor(y_pred)
    if y_true.shape.ndims is not None and y_true.shape.ndims == y_pred.shape.ndims:
        y_true = squeeze(y_true, [-1])
    return accuracy(y_true, argmax(y_pred, -1))


def sparse_top_k_categorical_accuracy(y_true: Any, y_pred: Any, k: int = 5) -> Tensor:
    rows = reshape(y_pred, [-1, raw.Shape(y_pred)[-1]])
    return cast(in_top_k(rows, cast(reshape(y_true, [-1]), "int32"), k), floatx())


def top_k_categorical_accuracy(y_true: Any, y_pred: Any, k: int = 5) -> Tensor:
    return sparse_top_k_categorical_accuracy(argmax(y_true, -1), y_pred, k)


class _Plain(MeanMetricWrapper):
    _function: Any

    def __init__(self, name: str | None = None, dtype: Any = None, **settings: Any) -> None:
        function = type(self)._function
        super().__init__(function, name or function.__name__, dtype, **settings)


def _called(name: str) -> Any:
    """For a metric with no settings."""
    return with_defaults("settings", name=name)


@_called("accuracy")
class Accuracy(_Plain):
    _function = accuracy


@_called("categorical_accuracy")
class CategoricalAccuracy(_Plain):
    _function = categorical_accuracy


@_called("sparse_categorical_accuracy")
class SparseCategoricalAccuracy(_Plain):
    _function = sparse_categorical_accuracy


@_called("mean_squared_error")
class MeanSquaredError(_Plain):
    _function = losses.mean_squared_error


@_called("mean_absolute_error")
class MeanAbsoluteError(_Plain):
    _function = losses.mean_absolute_error


@_called("mean_absolute_percentage_error")
class MeanAbsolutePercentageError(_Plain):
    _function = losses.mean_absolute_percentage_error


@_called("mean_squared_logarithmic_error")
class MeanSquaredLogarithmicError(_Plain):
    _function = losses.mean_squared_logarithmic_error


@_called("hinge")
class Hinge(_Plain):
    _function = losses.hinge


@_called("squared_hinge")
class SquaredHinge(_Plain):
    _function = losses.squared_hinge


@_called("categorical_hinge")
class CategoricalHinge(_Plain):
    _function = losses.categorical_hinge


@_called("logcosh")
class LogCoshError(_Plain):
    _function = losses.logcosh


@_called("kullback_leibler_divergence")
class KLDivergence(_Plain):
    _function = losses.kullback_leibler_divergence


@_called("poisson")
class Poisson(_Plain):
    _function = losses.poisson


class BinaryAccuracy(MeanMetricWrapper):
    def __init__(self, name: str = "binary_accuracy", dtype: Any = None, threshold: float = 0.5) -> None:
        super().__init__(binary_accuracy, name, dtype, threshold=threshold)


class CosineSimilarity(MeanMetricWrapper):
    def __init__(self, name: str = "cosine_similarity", dtype: Any = None, axis: int = -1) -> None:
        super().__init__(losses.cosine_proximity, name, dtype, axis=axis)


class _TopK(_Plain):
    def __init__(self, k: int = 5, name: str | None = None, dtype: Any = None) -> None:
        super().__init__(name, dtype, k=k)


@with_defaults(name="top_k_categorical_accuracy")
class TopKCategoricalAccuracy(_TopK):
    _function = top_k_categorical_accuracy


@with_defaults(name="sparse_top_k_categorical_accuracy")
class SparseTopKCategoricalAccuracy(_TopK):
    _function = sparse_top_k_categorical_accuracy


class _Smoothable(_Plain):
    def __init__(
        self, name: str | None = None, dtype: Any = None, from_logits: bool = False, label_smoothing: Any = 0
    ) -> None:
        super().__init__(name, dtype, from_logits=from_logits, label_smoothing=label_smoothing)


@with_defaults(name="binary_crossentropy")
class BinaryCrossentropy(_Smoothable):
    _function = losses.binary_crossentropy


@with_defaults(name="categorical_crossentropy")
class CategoricalCrossentropy(_Smoothable):
    _function = losses.categorical_crossentropy


class SparseCategoricalCrossentropy(_Plain):
    _function = losses.sparse_categorical_crossentropy

    def __init__(
        self,
        name: str | None = "sparse_categorical_crossentropy",
        dtype: Any = None,
        from_logits: bool = False,
        axis: int = -1,
    ) -> None:
        super().__init__(name, dtype, from_logits=from_logits, axis=axis)


class RootMeanSquaredError(MeanMetricWrapper, Mean):
    def __init__(self, name: str = "root_mean_squared_error", dtype: Any = None) -> None:
        super().__init__(raw.SquaredDifference, name, dtype)

    def result(self) -> Any:
        return raw.Sqrt(super().result())


def _relative_error(y_true: Tensor, y_pred: Tensor, normalizer: Any) -> Tensor:
    return div_no_nan(abs(y_true - y_pred), cast(normalizer, y_pred.dtype))


class MeanRelativeError(MeanMetricWrapper, Mean):
    def __init__(self, normalizer: Any, name: str | None = None, dtype: Any = None) -> None:
        super().__init__(_relative_error, name, dtype, normalizer=normalizer)
