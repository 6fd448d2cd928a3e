"""What a column must answer, in the two generations of names that 1.15 has. Programs subclass these.

The first makes its variables with `get_variable` as it is used. The second asks a state manager for them.
"""

from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.sparse_tensor import SparseTensor
from stillflow.graph.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.frameworks.feature_columns.inputs import TransformationCache
    from stillflow.frameworks.feature_columns.state import StateManager


class IdWeightPair(NamedTuple):
    id_tensor: SparseTensor
    weight_tensor: SparseTensor | None = None


class TensorSequenceLengthPair(NamedTuple):
    dense_tensor: Tensor
    sequence_length: Tensor


def _undefined(column: Any, member: str) -> NoReturn:
    raise NotImplementedError(f"The feature column {type(column).__name__} must define {member}.")


class FeatureColumnV1:
    @property
    def name(self) -> str:
        _undefined(self, "name")

    @property
    def _var_scope_name(self) -> str:
        return self.name

    @property
    def _parse_example_spec(self) -> dict[str, Any]:
        _undefined(self, "_parse_example_spec")

    def _transform_feature(self, inputs: "TransformationCache") -> Any:
        _undefined(self, "_transform_feature")


class DenseColumnV1(FeatureColumnV1):
    @property
    def _variable_shape(self) -> TensorShape:
        _undefined(self, "_variable_shape")

    def _get_dense_tensor(
        self, inputs: "TransformationCache", weight_collections: Any = None, trainable: bool | None = None
    ) -> Tensor:
        _undefined(self, "_get_dense_tensor")


class CategoricalColumnV1(FeatureColumnV1):
    IdWeightPair = IdWeightPair

    @property
    def _num_buckets(self) -> int:
        _undefined(self, "_num_buckets")

    def _get_sparse_tensors(
        self, inputs: "TransformationCache", weight_collections: Any = None, trainable: bool | None = None
    ) -> Any:
        _undefined(self, "_get_sparse_tensors")


class SequenceDenseColumnV1(FeatureColumnV1):
    TensorSequenceLengthPair = TensorSequenceLengthPair

    def _get_sequence_dense_tensor(
        self, inputs: "TransformationCache", weight_collections: Any = None, trainable: bool | None = None
    ) -> Any:
        _undefined(self, "_get_sequence_dense_tensor")


class FeatureColumn:
    @property
    def name(self) -> str:
        _undefined(self, "name")

    @property
    def _is_v2_column(self) -> bool:
        return True

    @property
    def parents(self) -> list[Any]:
        """The columns and the keys that this one is computed from."""
        _undefined(self, "parents")

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        _undefined(self, "parse_example_spec")

    def transform_feature(
        self, transformation_cache: "TransformationCache", state_manager: "StateManager | None"
    ) -> Any:
        _undefined(self, "transform_feature")

    def create_state(self, state_manager: "StateManager") -> None:
        """Makes the column's variables, if it has any."""


class DenseColumn(FeatureColumn):
    @property
    def variable_shape(self) -> TensorShape:
        """The shape of one example's output, or of one step's."""
        _undefined(self, "variable_shape")

    def get_dense_tensor(
        self, transformation_cache: "TransformationCache", state_manager: "StateManager | None"
    ) -> Tensor:
        _undefined(self, "get_dense_tensor")


class CategoricalColumn(FeatureColumn):
    IdWeightPair = IdWeightPair

    @property
    def num_buckets(self) -> int:
        _undefined(self, "num_buckets")

    def get_sparse_tensors(
        self, transformation_cache: "TransformationCache", state_manager: "StateManager | None"
    ) -> Any:
        _undefined(self, "get_sparse_tensors")


class SequenceDenseColumn(FeatureColumn):
    TensorSequenceLengthPair = TensorSequenceLengthPair

    def get_sequence_dense_tensor(
        self, transformation_cache: "TransformationCache", state_manager: "StateManager | None"
    ) -> Any:
        _undefined(self, "get_sequence_dense_tensor")


COLUMNS = (FeatureColumnV1, FeatureColumn)
DENSE_COLUMNS = (DenseColumnV1, DenseColumn)
CATEGORICAL_COLUMNS = (CategoricalColumnV1, CategoricalColumn)
SEQUENCE_COLUMNS = (SequenceDenseColumnV1, SequenceDenseColumn)


def _answer(column: Any, member: str) -> Any:
    return getattr(column, member if isinstance(column, FeatureColumn) else f"_{member}")


def num_buckets_of(column: Any) -> int:
    return _answer(column, "num_buckets")


def parse_spec_of(column: Any) -> dict[str, Any]:
    return _answer(column, "parse_example_spec")


def variable_shape_of(column: Any) -> TensorShape:
    return TensorShape(_answer(column, "variable_shape"))


def scope_name_of(column: Any) -> str:
    """The variable scope that the column's variables go in."""
    return getattr(column, "_var_scope_name", column.name)


def is_feature_column_v2(feature_columns: Any) -> bool:
    return all(isinstance(column, FeatureColumn) and column._is_v2_column for column in feature_columns)
