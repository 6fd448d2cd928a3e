"""Columns put together: side by side as a network's input, or summed as a linear model."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stillflow.api import assertions
from stillflow.api.array.joining import concat
from stillflow.api.grouping import with_dependencies
from stillflow.api.sparse.embedding import safe_embedding_lookup_sparse
from stillflow.api.sparse.layout import reshape
from stillflow.api.variables.initializers import Zeros
from stillflow.api.variables.scope import get_variable, variable_scope
from stillflow.frameworks.feature_columns.column import (
    CategoricalColumn,
    DenseColumn,
    Inputs,
    Tables,
    ordered_columns,
)
from stillflow.frameworks.feature_columns.defined import DefinedColumn
from stillflow.frameworks.feature_columns.encodings import EncodedColumn
from stillflow.graph.basics import shape_of
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
from stillflow.graph.keys import GraphKeys
from stillflow.graph.naming import name_scope
from stillflow.graph.sparse_tensor import SparseTensor
from stillflow.graph.tensor import Tensor


class Weights:
    """Makes a model's variables in the current variable scope, and remembers each column's."""

    def __init__(self, collections: Iterable[str] | None, trainable: bool, by_column: Any = None) -> None:
        standard = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
        self._options: dict[str, Any] = {
            "collections": list(dict.fromkeys([*(collections or ()), *standard])),
            "trainable": trainable,
        }
        self.by_column = {} if by_column is None else by_column

    def _noted(self, column: Any, variable: Any) -> Any:
        self.by_column.setdefault(column, []).extend(getattr(variable, "_variable_list", [variable]))
        return variable

    def _build(self, column: DefinedColumn, inputs: Inputs) -> Tensor:
        variables = get_default_graph().get_collection_ref(GraphKeys.GLOBAL_VARIABLES)
        before, options = len(variables), self._options
        output = column._get_dense_tensor(
            inputs, weight_collections=options["collections"], trainable=options["trainable"]
        )
        self.by_column.setdefault(column, []).extend(variables[before:])
        return output

    def table(self, column: Any) -> Any:
        if isinstance(column, DefinedColumn):
            return functools.partial(self._build, column)
        return self._noted(column, column.table(**self._options))

    def zeros(self, column: Any, name: str, shape: Sequence[int], **options: Any) -> Any:
        return self._noted(column, get_variable(name, shape, initializer=Zeros(), **self._options, **options))


def dense_columns(feature_columns: Any, sequences: bool = False) -> list[Any]:
    columns = ordered_columns(feature_columns)
    for column in columns:
        if not isinstance(column, DenseColumn):
            raise ValueError(
                "Items of feature_columns must be a DenseColumn. You can wrap a categorical column with an "
                f"embedding_column or indicator_column. Given: {column}"
            )
        if column.is_sequence != sequences:
            raise ValueError(
                "Sequence columns go in sequence_input_layer or SequenceFeatures, and the others in "
                f"input_layer or DenseFeatures. This one is in the wrong place: {column.name}"
            )
    return columns


def flattened(column: Any, inputs: Inputs, tables: Tables, by_step: bool = False) -> Tensor:
    """The column's output as one vector for each example, or for each step of a sequence column."""
    output, leading = column.dense(inputs, tables), 2 if by_step or column.is_sequence else 1
    sizes, width = shape_of(output), column.variable_shape.num_elements()
    if not column.has_fixed_width and output.shape.ndims is not None:
        width = output.shape[leading:].num_elements() or raw.Prod(sizes[leading:], 0)
    return raw.Reshape(output, [*(sizes[axis] for axis in range(leading)), width])


def side_by_side(outputs: Mapping[Any, Tensor]) -> Tensor:
    batches = {column.name: x.static_shape[0] for column, x in outputs.items() if x.static_shape}
    if len({*batches.values()} - {None}) > 1:
        raise ValueError(
            f"Batch size (first dimension) of each feature must be same, but they are {batches}."
        )
    return concat(list(outputs.values()), -1)


def scoped_outputs(
    features: Any, columns: Sequence[Any], weights: Weights
) -> tuple[dict[Any, Tensor], Inputs]:
    inputs, outputs = Inputs(features), {}
    for column in columns:
        weights.by_column[column] = []
        with variable_scope(None, column.scope_name):
            outputs[column] = flattened(column, inputs, weights.table)
    return outputs, inputs


def input_layer(
    features: Mapping[str, Any],
    feature_columns: Any,
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    cols_to_vars: dict[Any, Any] | None = None,
    cols_to_output_tensors: dict[Any, Any] | None = None,
) -> Tensor:
    weights = Weights(weight_collections, trainable, cols_to_vars)
    with variable_scope(None, "input_layer"):
        outputs, _ = scoped_outputs(features, dense_columns(feature_columns), weights)
        if cols_to_output_tensors is not None:
            cols_to_output_tensors.update(outputs)
        return side_by_side(outputs)


def _length_of(column: Any, inputs: Inputs) -> Tensor:
    """One more than the last step that has a value, for each example."""
    is_encoded = isinstance(column, EncodedColumn)
    values: SparseTensor = column.categorical_column.ids(inputs).id_tensor if is_encoded else inputs[column]
    ends = raw.UnsortedSegmentMax(values.indices[:, 1] + 1, values.indices[:, 0], values.dense_shape[0])
    per_step = 1 if is_encoded or values.shape.ndims != 2 else column.variable_shape.num_elements()
    return raw.FloorDiv(raw.Maximum(ends, 0) + (per_step - 1), per_step, name="sequence_length")


def sequence_length(columns: Sequence[Any], inputs: Inputs) -> Tensor:
    first, *others = (_length_of(column, inputs) for column in columns)
    message = f"The sequences of {', '.join(column.name for column in columns)} must have the same lengths."
    return with_dependencies(
        [assertions.assert_equal(first, other, message=message) for other in others], first
    )


def sequence_input_layer(
    features: Mapping[str, Any],
    feature_columns: Any,
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
) -> tuple[Tensor, Tensor]:
    columns = dense_columns(feature_columns, sequences=True)
    with variable_scope(None, "sequence_input_layer"):
        outputs, inputs = scoped_outputs(features, columns, Weights(weight_collections, trainable))
        return side_by_side(outputs), sequence_length(columns, inputs)


def weighted_sum(column: Any, inputs: Inputs, matrix: Any, tables: Tables, combiner: str = "sum") -> Tensor:
    """One column's term of a linear model."""
    if not isinstance(column, CategoricalColumn):
        return raw.MatMul(flattened(column, inputs, tables), matrix, name="weighted_sum")
    ids, amounts = column.ids(inputs)
    rows = functools.partial(reshape, shape=[ids.dense_shape[0], raw.Prod(ids.dense_shape[1:], 0)])
    return safe_embedding_lookup_sparse(
        matrix, rows(ids), amounts and rows(amounts), combiner, name="weighted_sum"
    )


def width_of(column: Any) -> int:
    """How many inputs the column gives a linear model."""
    return (
        column.num_buckets if isinstance(column, CategoricalColumn) else column.variable_shape.num_elements()
    )


def _unused_scope_name(wanted: str) -> str:
    with variable_scope(None, wanted) as scope:
        return scope.name.rpartition("/")[2]


def linear_model(
    features: Mapping[str, Any],
    feature_columns: Any,
    units: int = 1,
    sparse_combiner: str = "sum",
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    cols_to_vars: dict[Any, Any] | None = None,
) -> Tensor:
    columns, inputs = ordered_columns(feature_columns), Inputs(features)
    weights, terms = Weights(weight_collections, trainable, cols_to_vars), []
    weights.by_column.update({key: [] for key in (*columns, "bias")})
    # As in 1.15, the columns' names are made unique in the enclosing scope, not in the model's own.
    model_name = _unused_scope_name("linear_model")
    names = [_unused_scope_name(column.scope_name) for column in columns]
    with variable_scope(model_name), name_scope(model_name):
        for column, name in zip(columns, names):
            with variable_scope(name):
                matrix = weights.zeros(column, "weights", [width_of(column), units], use_resource=True)
                terms.append(weighted_sum(column, inputs, matrix, weights.table, sparse_combiner))
        bias = weights.zeros("bias", "bias_weights", [units], use_resource=True)
        return raw.BiasAdd(raw.AddN(terms, name="weighted_sum_no_bias"), bias, name="weighted_sum")
