"""The pieces of `tf.metrics` from which libraries build metrics of their own, with 1.15's parameters."""

from collections.abc import Sequence
from typing import Any

from stillflow.api.default_graph import add_to_collections
from stillflow.api.grouping import identity
from stillflow.api.scores import outcomes
from stillflow.api.scores.weighting import aligned
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor

_OUTCOMES = dict(zip(("tp", "fn", "tn", "fp"), outcomes.ALL))


def remove_squeezable_dimensions(predictions: Any, labels: Any, weights: Any) -> tuple[Tensor, Any, Any]:
    labels, predictions, weights = aligned(labels, predictions, weights)
    return predictions, labels, weights


def confusion_matrix_at_thresholds(
    labels: Any,
    predictions: Any,
    thresholds: Sequence[float],
    weights: Any = None,
    includes: Sequence[str] | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The variables that count, and the ops that update them, by "tp", "fn", "tn" and "fp"."""
    keys = list(_OUTCOMES if includes is None else includes)
    for key in keys:
        if key not in _OUTCOMES:
            raise ValueError(f"Invalid key: {key}.")
    sums = outcomes.counts_at([_OUTCOMES[key] for key in keys], labels, predictions, thresholds, weights)
    variables, updates = zip(*sums)
    return dict(zip(keys, variables)), dict(zip(keys, updates))


def safe_scalar_div(numerator: Any, denominator: Any, name: str | None) -> Tensor:
    for operand in (numerator, denominator):
        convert_to_tensor(operand).shape.with_rank_at_most(1)
    return raw.DivNoNan(numerator, denominator, name=name)


def aggregate_variable(v: Any, collections: Any) -> Tensor:
    value = identity(v)
    if collections:
        add_to_collections(collections, value)
    return value
