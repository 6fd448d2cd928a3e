"""The private paths of Estimator and feature columns."""

_ESTIMATOR = ("public.estimator", "public._private_loops", "public._private.estimator")
_CANNED = "baseline dnn dnn_linear_combined linear metric_keys optimizers prediction_keys"
_HEADS = "base_head binary_class_head multi_class_head multi_head multi_label_head regression_head"
_COLUMNS = "dense_features feature_column_lib feature_column_v2 sequence_feature_column serialization utils"

ALIASES: dict[str, str | tuple[str, ...]] = {
    **{
        f"python.estimator.canned.{module}": ("public.estimator", "public._private.canned_models")
        for module in _CANNED.split()
    },
    **{f"python.estimator.head.{module}": "public.estimator" for module in _HEADS.split()},
    "python.estimator.head.head_utils": "frameworks.estimator.keras_heads",
    "python.estimator.canned.head": "public._private.canned_head",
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
    "python.tpu.tpu_function": "public._private.tpu_function",
    "python.estimator.util": "public._private.estimator",
    "python.feature_column.feature_column": ("public.feature_column", "public._private.feature_column"),
    **{
        f"python.feature_column.{module}": ("public.feature_column", "public._private.feature_column_v2")
        for module in _COLUMNS.split()
    },
}
