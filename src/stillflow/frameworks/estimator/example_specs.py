"""Parsing specs for Examples that hold a label, and perhaps a weight, beside the features."""

from typing import Any

from stillflow.api.parsing.features import FixedLenFeature
from stillflow.base import dtypes
from stillflow.frameworks.feature_columns.column import make_parse_example_spec


def regressor_parse_example_spec(
    feature_columns: Any,
    label_key: str,
    label_dtype: Any = dtypes.float32,
    label_default: Any = None,
    label_dimension: int = 1,
    weight_column: Any = None,
) -> dict[str, Any]:
    spec = make_parse_example_spec(feature_columns)
    extras = [{label_key: FixedLenFeature((label_dimension,), label_dtype, label_default)}]
    if isinstance(weight_column, str):
        extras.append({weight_column: FixedLenFeature((1,), dtypes.float32)})
    elif weight_column is not None:
        extras.append(make_parse_example_spec([weight_column]))
    for extra in extras:
        if shared := spec.keys() & extra.keys():
            raise ValueError(f"The label or weight {shared.pop()!r} should not be used as feature.")
        spec |= extra
    return spec


def classifier_parse_example_spec(
    feature_columns: Any,
    label_key: str,
    label_dtype: Any = dtypes.int64,
    label_default: Any = None,
    weight_column: Any = None,
) -> dict[str, Any]:
    return regressor_parse_example_spec(
        feature_columns, label_key, label_dtype, label_default, 1, weight_column
    )
