"""The Keras layers that take feature columns, and the columns as data for a saved model."""

import dataclasses
from typing import Any

from stillflow.base import dtypes
from stillflow.base.arguments import not_supported
from stillflow.frameworks.feature_columns import categorical, derived, encodings, numeric
from stillflow.frameworks.feature_columns.column import FeatureColumn, Inputs
from stillflow.frameworks.feature_columns.defined import DefinedColumn
from stillflow.frameworks.feature_columns.models import (
    dense_columns,
    flattened,
    sequence_length,
    side_by_side,
)
from stillflow.frameworks.layers import initializers
from stillflow.frameworks.layers.layer import Layer
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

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
    )
}
# Fields that 1.15's columns lack are only written when they are set.
_EXTRA = ("linear_combiner", "shared_embedding_collection_name")


def _as_data(value: Any, field: str = "") -> Any:
    if isinstance(value, FeatureColumn):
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


def _from_data(data: Any, functions: dict[str, Any], field: str = "") -> Any:
    if field == "initializer":
        return initializers.get(data)
    if field == "normalizer_fn" and data is not None:
        if data not in functions:
            raise ValueError(f"Unknown function: {data}. Pass the column's normalizer_fn in custom_objects.")
        return functions[data]
    if isinstance(data, dict):
        kind = _CLASSES.get(data["class_name"]) or not_supported(f"Loading a {data['class_name']}")
        given = {"dtype": "int64"} | data["config"]
        names = [field.name for field in dataclasses.fields(kind) if field.name in given]
        return kind(**{name: _from_data(given[name], functions, name) for name in names})
    if isinstance(data, (list, tuple)):
        return tuple(_from_data(item, functions) for item in data)
    return dtypes.as_dtype(data) if field == "dtype" else data


class DenseFeatures(Layer):
    _is_feature_layer = True
    _of_sequences = False

    def __init__(
        self, feature_columns: Any, trainable: bool = True, name: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(trainable, name, kwargs.pop("dtype", None) or "float32", **kwargs)
        self._feature_columns = dense_columns(feature_columns, self._of_sequences)
        if any(isinstance(column, DefinedColumn) for column in self._feature_columns):
            not_supported("A subclass of _DenseColumn in a Keras layer")
        self._tables: dict[str, Any] = {}

    def build(self, input_shape: Any) -> None:
        for column in self._feature_columns:
            if isinstance(column, encodings.EmbeddingColumn):
                with name_scope(column.name):
                    self._tables[column.name] = column.table(self.add_weight)

    def _outputs(self, inputs: Inputs) -> dict[Any, Tensor]:
        outputs = {}
        for column in self._feature_columns:
            with name_scope(column.name):
                outputs[column] = flattened(column, inputs, lambda column: self._tables[column.name])
        return outputs

    def call(self, features: Any, cols_to_output_tensors: Any = None) -> Any:
        outputs = self._outputs(Inputs(features))
        if cols_to_output_tensors is not None:
            cols_to_output_tensors.update(outputs)
        return side_by_side(outputs)

    def compute_output_shape(self, input_shape: Any) -> Any:
        width = sum(column.variable_shape.num_elements() for column in self._feature_columns)
        return (None, None, width) if self._of_sequences else (None, width)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"feature_columns": list(map(_as_data, self._feature_columns))}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: dict[str, Any] | None = None) -> Any:
        return cls(
            **config | {"feature_columns": _from_data(config["feature_columns"], custom_objects or {})}
        )


class SequenceFeatures(DenseFeatures):
    _of_sequences = True

    def call(self, features: Any) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        inputs = Inputs(features)
        return side_by_side(self._outputs(inputs)), sequence_length(self._feature_columns, inputs)
