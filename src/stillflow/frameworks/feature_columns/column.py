"""What all columns share, and the features that they read."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from stillflow.api.sparse.layout import expand_dims, reshape
from stillflow.base import dtypes
from stillflow.base.tensor_shape import TensorShape
from stillflow.graph.basics import rank_of, shape_of
from stillflow.graph.emit import raw
from stillflow.graph.sparse_tensor import SparseTensor, convert_to_tensor_or_sparse_tensor
from stillflow.graph.tensor import Tensor

Tables: TypeAlias = Callable[[Any], Any]
"""Gives the variable of an embedding column, or the function that builds a program's own column."""


class FeatureColumn:
    """Columns are frozen dataclasses: equal descriptions are one column."""

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def scope_name(self) -> str:
        """The variable scope that the column's variables go in."""
        return self.name

    @property
    def parents(self) -> list[Any]:
        """The columns and the keys that this one is computed from."""
        fields = (getattr(self, field.name) for field in dataclasses.fields(self))  # type: ignore[arg-type]
        columns = [value for value in fields if isinstance(value, FeatureColumn)]
        return columns or ([self.key] if hasattr(self, "key") else [])

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {key: x for parent in self.parents for key, x in parent.parse_example_spec.items()}

    @property
    def is_sequence(self) -> bool:
        return any(parent.is_sequence for parent in self.parents if isinstance(parent, FeatureColumn))

    def transform(self, inputs: "Inputs") -> Any:
        """The part of the work that needs no variables, which all users of the column share."""
        return inputs[self.parents[0]]


class DenseColumn(FeatureColumn):
    has_fixed_width = True
    """If not, its output has as many values for each example as its feature, whatever `variable_shape` is."""

    @property
    def variable_shape(self) -> TensorShape:
        """The shape of one example's output, or of one step's."""
        raise NotImplementedError

    def dense(self, inputs: "Inputs", tables: Tables) -> Tensor:
        return inputs[self]


class Ids(NamedTuple):
    id_tensor: SparseTensor
    weight_tensor: SparseTensor | None = None


@dataclasses.dataclass(frozen=True)
class CategoricalColumn(FeatureColumn):
    linear_combiner: str | None = dataclasses.field(default=None, kw_only=True, repr=False)
    """How contrib's weighted sum combines an example's ids."""

    @property
    def num_buckets(self) -> int:
        return self.parents[0].num_buckets

    def ids(self, inputs: "Inputs") -> Ids:
        return Ids(inputs[self])


class Inputs:
    """The features by key, with axes of size 1 up to `min_rank`, and each column's transformation."""

    def __init__(self, features: Mapping[Any, Any], min_rank: int = 2) -> None:
        if not hasattr(features, "keys"):
            raise ValueError(f"We expected a dictionary of features by name here. Instead we got: {features}")
        self._features, self._min_rank = features, min_rank
        self._done: dict[Any, Any] = {}

    def __getitem__(self, key: Any) -> Any:
        if key not in self._done:
            self._done[key] = key.transform(self) if isinstance(key, FeatureColumn) else self._feature(key)
        return self._done[key]

    get = __getitem__

    def _feature(self, key: str) -> Any:
        if key not in self._features:
            held = ", ".join(sorted(map(str, self._features.keys())))
            raise ValueError(f"Feature {key} is not in features dictionary, which has: {held}.")
        value = convert_to_tensor_or_sparse_tensor(self._features[key])
        is_sparse, rank = isinstance(value, SparseTensor), value.shape.ndims
        if rank == 0:
            raise ValueError(
                f"Feature (key: {key}) cannot have rank 0: its first axis is the batch. Give: {value}"
            )
        if rank is not None:
            for _ in range(rank, self._min_rank):
                value = expand_dims(value) if is_sparse else raw.ExpandDims(value, -1)
            return value
        sizes = value.dense_shape if is_sparse else shape_of(value, dtypes.int64)
        count = shape_of(sizes)[0] if is_sparse else rank_of(value)
        padded = raw.PadV2(sizes, [[0, raw.Maximum(self._min_rank - count, 0)]], 1)
        return reshape(value, padded) if is_sparse else raw.Reshape(value, padded)

    def sparse(self, key: str) -> SparseTensor:
        """In a dense feature, an empty string, the integer -1 and the float 0 stand for no value."""
        value = self[key]
        if isinstance(value, SparseTensor):
            return value
        absent = "" if value.dtype is dtypes.string else -1 if value.dtype.is_integer else 0
        indices = raw.Where(raw.NotEqual(value, absent))
        return SparseTensor(indices, raw.GatherNd(value, indices), shape_of(value, dtypes.int64))


def ordered_columns(feature_columns: Any) -> list[Any]:
    """The columns by name, which is the order of their outputs."""
    if isinstance(feature_columns, Mapping):
        raise ValueError("Expected feature_columns to be iterable, found dict. Pass its values.")
    columns = list(feature_columns) if isinstance(feature_columns, Iterable) else [feature_columns]
    if not columns:
        raise ValueError("feature_columns must not be empty.")
    by_name: dict[str, FeatureColumn] = {}
    for column in columns:
        if not isinstance(column, FeatureColumn):
            raise ValueError(f"Items of feature_columns must be a FeatureColumn. Given: {column!r}.")
        if column.name in by_name:
            raise ValueError(
                f"Duplicate feature column name found for columns: {column} and {by_name[column.name]}. To "
                "use one feature twice, give it a second key in the features dict."
            )
        by_name[column.name] = column
    return [by_name[name] for name in sorted(by_name)]


def make_parse_example_spec(feature_columns: Iterable[Any]) -> dict[str, Any]:
    spec: dict[str, Any] = {}
    for column in feature_columns:
        if not isinstance(column, FeatureColumn):
            raise ValueError(f"All feature_columns must be FeatureColumn instances. Given: {column!r}")
        for key, feature in column.parse_example_spec.items():
            if spec.setdefault(key, feature) != feature:
                raise ValueError(
                    f"feature_columns contain different parse_spec for key {key}. "
                    f"Given {feature} and {spec[key]}"
                )
    return spec


def check_key(key: Any) -> None:
    if not isinstance(key, str):
        raise ValueError(f"key must be a string. Got: {type(key)}. Given key: {key}.")


def check_positive(what: str, value: Any, owner: Any) -> None:
    if value is None or value < 1:
        raise ValueError(f"{what} must be at least 1, but is {value} for {owner}.")
