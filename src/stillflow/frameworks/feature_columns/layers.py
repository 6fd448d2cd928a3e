"""The Keras layers that take feature columns."""

from typing import Any

from stillflow.api.variables.scope import pure_variable_scope
from stillflow.frameworks.feature_columns.inputs import Inputs, TransformationCache
from stillflow.frameworks.feature_columns.models import (
    dense_columns,
    flattened,
    joined_sequences,
    side_by_side,
)
from stillflow.frameworks.feature_columns.protocols import FeatureColumn, variable_shape_of
from stillflow.frameworks.feature_columns.serialization import (
    deserialize_feature_columns,
    serialize_feature_columns,
)
from stillflow.frameworks.feature_columns.state import LayerState
from stillflow.frameworks.layers.layer import Layer
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


class _BaseFeaturesLayer(Layer):
    _is_feature_layer = True
    _of_sequences = False
    _feature_columns: list[Any]
    _state_manager: LayerState

    def __init__(
        self, feature_columns: Any, trainable: bool = True, name: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(trainable, name, kwargs.pop("dtype", None) or "float32", **kwargs)
        columns = dense_columns(feature_columns, self._of_sequences)
        for column in columns:
            if not isinstance(column, FeatureColumn):
                raise ValueError(
                    f"Items of feature_columns must be a DenseColumn, and not only a _DenseColumn: {column}"
                )
        self._set_untracked(_feature_columns=columns, _state_manager=LayerState(self, trainable))

    def build(self, _: Any) -> None:
        for column in self._feature_columns:
            # A column of TF Hub's names its module by the variable scope.
            with name_scope(column.name), pure_variable_scope(self.name), pure_variable_scope(column.name):
                column.create_state(self._state_manager)
        self.built = True

    def _inputs(self, features: Any) -> Inputs:
        return Inputs(TransformationCache(features), self._state_manager)

    def compute_output_shape(self, input_shape: Any) -> Any:
        width = sum(variable_shape_of(column).num_elements() or 0 for column in self._feature_columns)
        return (None, None, width) if self._of_sequences else (None, width)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"feature_columns": serialize_feature_columns(self._feature_columns)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: dict[str, Any] | None = None) -> Any:
        columns = deserialize_feature_columns(config["feature_columns"], custom_objects)
        return cls(columns, **{key: value for key, value in config.items() if key != "feature_columns"})


class DenseFeatures(_BaseFeaturesLayer):
    def call(self, features: Any, cols_to_output_tensors: Any = None) -> Any:
        inputs, outputs = self._inputs(features), {}
        for column in self._feature_columns:
            with name_scope(column.name):
                outputs[column] = flattened(column, inputs.dense(column))
        if cols_to_output_tensors is not None:
            cols_to_output_tensors.update(outputs)
        return side_by_side(outputs)


class SequenceFeatures(_BaseFeaturesLayer):
    _of_sequences = True

    def call(self, features: Any) -> tuple[Tensor, Tensor]:
        inputs, steps = self._inputs(features), {}
        for column in self._feature_columns:
            with name_scope(column.name):
                steps[column] = inputs.steps(column)
        return joined_sequences(steps)
