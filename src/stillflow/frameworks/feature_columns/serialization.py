"""Columns as plain data for a saved model, and back."""

import dataclasses
from typing import Any

from stillflow.base import dtypes
from stillflow.frameworks.feature_columns import categorical, derived, encodings, numeric
from stillflow.frameworks.feature_columns.column import Column
from stillflow.frameworks.feature_columns.protocols import FeatureColumn
from stillflow.frameworks.layers import initializers
from stillflow.frameworks.layers.serialization import get_custom_objects

_CLASSES = {
    kind.__name__: kind
    for kind in (
        numeric.NumericColumn,
        numeric.SequenceNumericColumn,
        numeric.BucketizedColumn,
        categorical.HashedCategoricalColumn,
        categorical.IdentityCategoricalColumn,
        categorical.VocabularyFileCategoricalColumn,
        categorical.VocabularyListCategoricalColumn,
        derived.CrossedColumn,
        derived.SequenceCategoricalColumn,
        derived.WeightedCategoricalColumn,
        encodings.EmbeddingColumn,
        encodings.IndicatorColumn,
        encodings.SharedEmbeddingColumn,
    )
}
# Fields that 1.15's columns lack are only written when they are set.
_EXTRA = ("linear_combiner", "shared_embedding_collection_name")


def _as_data(value: Any, field: str = "") -> Any:
    if isinstance(value, FeatureColumn) and not isinstance(value, Column):
        own: Any = value
        config = own._get_config() if hasattr(own, "_get_config") else own.get_config()
        return {"class_name": type(value).__name__, "config": config}
    if isinstance(value, Column):
        config = {
            name: _as_data(item, name) for name, item in vars(value).items() if name not in _EXTRA or item
        }
        return {"class_name": type(value).__name__, "config": config}
    if isinstance(value, tuple):
        return tuple(map(_as_data, value))
    if field == "initializer":
        return initializers.serialize(value)
    if field == "normalizer_fn" and value is not None:
        return value.__name__
    return value.name if field == "dtype" else value


def _from_data(data: Any, custom: dict[str, Any], field: str = "") -> Any:
    if field == "initializer":
        return initializers.get(data)
    if field == "normalizer_fn" and data is not None:
        if data not in custom:
            raise ValueError(f"Unknown function: {data}. Pass the column's normalizer_fn in custom_objects.")
        return custom[data]
    if isinstance(data, dict) and data["class_name"] in custom:
        own = custom[data["class_name"]]
        make = own._from_config if hasattr(own, "_from_config") else own.from_config
        return make(data["config"], custom_objects=custom, columns_by_name={})
    if isinstance(data, dict):
        if data["class_name"] not in _CLASSES:
            raise ValueError(
                f"Unknown feature column: {data['class_name']}. Pass its class in custom_objects."
            )
        kind, given = _CLASSES[data["class_name"]], data["config"]
        names = [field.name for field in dataclasses.fields(kind) if field.name in given]
        return kind(**{name: _from_data(given[name], custom, name) for name in names})
    if isinstance(data, (list, tuple)):
        return tuple(_from_data(item, custom) for item in data)
    return dtypes.as_dtype(data) if field == "dtype" else data


def serialize_feature_column(fc: Any) -> Any:
    if not isinstance(fc, (str, FeatureColumn)):
        raise ValueError(f"Instance: {fc} is not a FeatureColumn")
    return _as_data(fc)


def deserialize_feature_column(config: Any, custom_objects: Any = None, columns_by_name: Any = None) -> Any:
    """Equal columns are interchangeable, so `columns_by_name` has nothing to keep apart."""
    return _from_data(config, get_custom_objects() | (custom_objects or {}))


def serialize_feature_columns(feature_columns: Any) -> list[Any]:
    return [serialize_feature_column(column) for column in feature_columns]


def deserialize_feature_columns(configs: Any, custom_objects: Any = None) -> list[Any]:
    return [deserialize_feature_column(config, custom_objects) for config in configs]
