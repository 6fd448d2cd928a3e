"""`tf.parse_example` and its single and sequence forms."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from stillflow.api.parsing.features import CONTEXT_KINDS, EXAMPLE_KINDS, SEQUENCE_KINDS, FeatureSet
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor

Parsed: TypeAlias = dict[str, Any]


def _example_features(features: Mapping[str, Any]) -> FeatureSet:
    if not features:
        raise ValueError(f"Missing: features was {features}. Name at least one feature to parse.")
    return FeatureSet(features, EXAMPLE_KINDS)


def parse_example(
    serialized: Any, features: Mapping[str, Any], name: str | None = None, example_names: Any = None
) -> Parsed:
    wanted = _example_features(features)
    with name_scope(name, "ParseExample", [serialized, example_names]):
        outputs = raw.ParseExample(
            serialized,
            [] if example_names is None else example_names,
            list(wanted.sparse),
            list(wanted.dense),
            wanted.defaults(),
            sparse_types=list(wanted.sparse.values()),
            dense_shapes=wanted.dense_shapes,
            name=name,
        )
    return wanted.collect(iter(outputs))


def parse_single_example(
    serialized: Any, features: Mapping[str, Any], name: str | None = None, example_names: Any = None
) -> Parsed:
    wanted = _example_features(features)
    with name_scope(name, "ParseSingleExample", [serialized, example_names]):
        outputs = raw.ParseSingleExample(
            serialized,
            wanted.defaults(),
            num_sparse=len(wanted.sparse),
            sparse_keys=list(wanted.sparse),
            dense_keys=list(wanted.dense),
            sparse_types=list(wanted.sparse.values()),
            dense_shapes=wanted.dense_shapes,
            name=name,
        )
    return wanted.collect(iter(outputs))


def _sequence_features(
    context_features: Any, sequence_features: Any
) -> tuple[FeatureSet, FeatureSet, dict[str, Any]]:
    """The two sets, and the arguments of both sequence ops that describe them."""
    if not context_features and not sequence_features:
        raise ValueError("Missing features: give context_features, sequence_features or both.")
    context, lists = (
        FeatureSet(context_features, CONTEXT_KINDS),
        FeatureSet(sequence_features, SEQUENCE_KINDS),
    )
    arguments: dict[str, Any] = {
        "feature_list_dense_missing_assumed_empty": [
            key for key, x in lists.dense.items() if x.allow_missing
        ],
        "feature_list_dense_types": [feature.dtype for feature in lists.dense.values()],
    }
    for prefix, features in (("context", context), ("feature_list", lists)):
        arguments |= {
            f"{prefix}_sparse_keys": list(features.sparse),
            f"{prefix}_sparse_types": list(features.sparse.values()),
            f"{prefix}_dense_keys": list(features.dense),
            f"{prefix}_dense_shapes": features.dense_shapes,
            f"N{prefix}_sparse": len(features.sparse),
            f"N{prefix}_dense": len(features.dense),
        }
    for key, feature in lists.dense.items():
        if feature.default_value is not None:
            raise ValueError(f"Feature list {key} cannot have a default_value; use allow_missing=True.")
    return context, lists, arguments


def parse_sequence_example(
    serialized: Any,
    context_features: Any = None,
    sequence_features: Any = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed, Parsed]:
    """The context, the feature lists, and the lengths of the dense lists."""
    context, lists, arguments = _sequence_features(context_features, sequence_features)
    with name_scope(name, "ParseSequenceExample", [serialized]):
        names = [] if example_names is None else example_names
        outputs = iter(
            raw.ParseSequenceExample(serialized, names, context.defaults(), name=name, **arguments)
        )
        return context.collect(outputs), lists.collect(outputs), dict(zip(lists.dense, next(outputs)))


def parse_single_sequence_example(
    serialized: Any,
    context_features: Any = None,
    sequence_features: Any = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed]:
    context, lists, arguments = _sequence_features(context_features, sequence_features)
    with name_scope(name, "ParseSingleSequenceExample", [serialized]):
        arguments["context_dense_defaults"] = context.defaults()
        arguments["debug_name"] = "" if example_name is None else example_name
        outputs = iter(raw.ParseSingleSequenceExample(serialized, name=name, **arguments))
        return context.collect(outputs), lists.collect(outputs)


def decode_json_example(json_examples: Any, name: str | None = None) -> Tensor:
    return raw.DecodeJSONExample(json_examples, name=name)
