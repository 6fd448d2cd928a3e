"""The private paths of Estimator and feature columns."""

_PRIVATE = "public._private_names"
_ESTIMATOR = ("public.estimator", "public._private_loops")
_COLUMNS = ("public.feature_column", *(f"frameworks.feature_columns.{part}" for part in ("column", "layers")))

ALIASES: dict[str, str | tuple[str, ...]] = {
    "python.estimator.canned.baseline": _ESTIMATOR,
    "python.estimator.canned.dnn": _ESTIMATOR,
    "python.estimator.canned.dnn_linear_combined": _ESTIMATOR,
    "python.estimator.canned.linear": _ESTIMATOR,
    "python.estimator.estimator": _ESTIMATOR,
    "python.estimator.estimator_lib": _ESTIMATOR,
    "python.estimator.export.export": "public.estimator.export",
    "python.estimator.export.export_lib": "public.estimator.export",
    "python.estimator.export.export_output": "public.estimator.export",
    "python.estimator.exporter": _ESTIMATOR,
    "python.estimator.inputs.numpy_io": "public.estimator.inputs",
    "python.estimator.inputs.pandas_io": "public.estimator.inputs",
    "python.estimator.model_fn": _ESTIMATOR,
    "python.estimator.run_config": _ESTIMATOR,
    "python.estimator.training": _ESTIMATOR,
    "python.feature_column.feature_column": (*_COLUMNS, _PRIVATE),
    "python.feature_column.feature_column_lib": _COLUMNS,
    "python.feature_column.feature_column_v2": _COLUMNS,
}
