"""The base of columns that a program or a library defines, by the private methods that 1.15 called."""

from typing import Any

from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.feature_columns.column import DenseColumn, Inputs, Tables
from stillflow.graph.tensor import Tensor


class DefinedColumn(DenseColumn):
    _variable_shape: Any
    _parse_example_spec: Any
    _transform_feature: Any
    _get_dense_tensor: Any

    @property
    def scope_name(self) -> str:
        return getattr(self, "_var_scope_name", self.name)

    @property
    def is_sequence(self) -> bool:
        return False

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self._parse_example_spec

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape(self._variable_shape)

    def transform(self, inputs: Inputs) -> Any:
        return self._transform_feature(inputs)

    def dense(self, inputs: Inputs, tables: Tables) -> Tensor:
        return tables(self)(inputs)
