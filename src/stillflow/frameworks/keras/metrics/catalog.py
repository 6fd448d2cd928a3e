"""Metrics by name."""

from typing import Any

from stillflow.frameworks.keras import losses
from stillflow.frameworks.keras.metrics import confusion, means
from stillflow.frameworks.layers.serialization import Catalog, descendants, serialize_keras_object

_CATALOG = Catalog(
    "metric function",
    *(found for found in descendants(confusion.Metric) if found.__module__.startswith("stillflow.")),
    *(means.accuracy, means.binary_accuracy, means.categorical_accuracy, means.sparse_categorical_accuracy),
    *(means.top_k_categorical_accuracy, means.sparse_top_k_categorical_accuracy),
    **losses.FUNCTIONS,
)
get, deserialize = _CATALOG.get, _CATALOG.deserialize


def serialize(metric: Any) -> Any:
    return serialize_keras_object(metric)
